"""What the client gets: the same words and tables in the report, the workbook and the atlas."""
