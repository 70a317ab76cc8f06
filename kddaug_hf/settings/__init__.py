"""Every setting, once: its type, default and help. Each is a keyword, a command option and a YAML key."""
