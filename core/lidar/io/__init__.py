"""Reading and writing LAS and LAZ files."""
