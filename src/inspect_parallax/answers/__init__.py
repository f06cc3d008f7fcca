"""What a reply says: its status, a tagged answer, an option's probability, a leak."""
