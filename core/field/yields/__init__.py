"""What a tree yields: volume, logs, biomass and carbon."""
