"""One task per benchmark."""
