"""Pretrained networks, and how models are stored."""
