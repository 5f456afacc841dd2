"""The question: ranges, families, the formula language and the model file."""
