"""A fit as one HTML file. `contents` gathers plain data, `page` packs it, and the scripts in `assets` draw it."""
