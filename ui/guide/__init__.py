"""The guided inventory: from tiles and a tree list to what the client gets, in one dialog."""
