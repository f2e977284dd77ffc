# Preferences for this registry. Nothing here grants anything, so it needs no signature.
version: 1

# Where drafts are committed as you save.
#   branch:  to the trusted branch, while it is checked out
#   journal: only to the local ref refs/soul/journal, for a repository that holds other work
drafts: branch

# How approvals and other decisions reach the trusted branch.
#   direct:       commands commit to it
#   pull-request: they commit to a branch for `soul submit`, and drafts go to the journal
review: direct

# When `soul retire` proposes to pause a skill for its record. These are the defaults.
retirement:
  min_runs: 10   # a skill with fewer runs is not judged; for fading and capacity, loads count too
  grace_days: 7  # nor is a revision that went live, or was restored, more recently
  fade_days: 90  # a skill has faded after this long with no success and no load
  cap: 200       # with more live skills than this, those with the weakest records go
  auto: false    # true lets the watcher retire skills, a few at a time and on stronger evidence
