"""What a pass finds out about its blocks, and about the whole delivery."""
