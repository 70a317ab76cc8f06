"""Chat vision-language models, which answer through their own chat template."""
