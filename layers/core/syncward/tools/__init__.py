"""One module per tool: an input model, an output model and a function."""
