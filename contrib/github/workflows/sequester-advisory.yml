# Advice without a daemon. It sets no status, and its jobs pass on a rejection too.
# Replace COMMIT with a full commit id of Sequester. Add no step that checks out the change.
name: Sequester (advisory, not a merge gate)

on:
  pull_request_target:
    branches: [main]

permissions: {}

jobs:
  review:
    name: advisory review
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment: sequester-review
    permissions:
      contents: read
    steps:
      - uses: sequester/sequester/contrib/github@COMMIT
        with:
          branches: main
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

  post:
    name: advisory comment
    needs: review
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - uses: sequester/sequester/contrib/github/post@COMMIT
        with:
          mode: advisory
          result: ${{ needs.review.result }}
