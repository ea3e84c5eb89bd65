"""What a classifier says of a text: its scores, its shortlist and its prediction."""
