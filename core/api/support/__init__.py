"""What the functions share: checking arguments, opening inputs, and publishing outputs."""
