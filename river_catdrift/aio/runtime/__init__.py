"""From journalled work to models, events and checkpoints."""
