"""`explain`: finding the prompt to divide, and the schedule that searches its parts."""
