"""UpDn, and running it as a teacher."""
