# Preferences for this registry. Nothing here grants anything, so it needs no signature.
version: 1

# Where drafts are committed as you save.
#   branch:  to the trusted branch, while it is checked out
#   journal: only to the local ref refs/soul/journal, for a repository that holds other work
drafts: branch
