"""Pictures of results. Importing a module here loads Matplotlib."""
