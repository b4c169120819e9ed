"""Running shell commands, and judging them beforehand."""
