"""Where files come from: landing folders, their manifests, and APIs."""
