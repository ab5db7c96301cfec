"""Experts: each learns one kind of context, and gives evidence for each candidate box."""
