# Make the `soul` job a required status check, on branches that are up to date.
# Set two repository variables: SOUL_SOURCE, the git URL of Soul's source, and SOUL_COMMIT, the commit to build.
name: Soul

on:
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  soul:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      # Before the checkout, so that no file of the pull request has a part in the build.
      - name: Install Soul
        env:
          SOUL_SOURCE: ${{ vars.SOUL_SOURCE }}
          SOUL_COMMIT: ${{ vars.SOUL_COMMIT }}
        run: |
          cargo install --locked --root "$RUNNER_TEMP/soul" soul-skills \
            --git "${SOUL_SOURCE:?set this repository variable}" \
            --rev "${SOUL_COMMIT:?set this repository variable}"
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Verify the merge result
        env:
          SOUL_DIR: .
          BASE: ${{ github.event.merge_group.base_sha || format('refs/remotes/origin/{0}', github.base_ref) }}
        run: |
          "$RUNNER_TEMP/soul/bin/soul" verify --base "$BASE"
