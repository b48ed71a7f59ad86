"""Each kind of result laid out as a page, and reports of stored results in HTML."""
