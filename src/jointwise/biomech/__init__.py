"""From fitted motion and measured forces to joint moments."""
