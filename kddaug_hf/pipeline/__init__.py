"""Running a recipe: its plan, the audit, and steps that are cached, counted and shared between processes."""
