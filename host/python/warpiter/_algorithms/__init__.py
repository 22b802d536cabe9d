"""The algorithms. Each reads arrays in C order, and returns at once on a GPU."""
