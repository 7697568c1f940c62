"""Speed beside the peers. Run them from the repository's root with ``python -m``."""
