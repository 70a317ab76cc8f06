"""UpDn, with its objectives."""
