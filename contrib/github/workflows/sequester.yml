# The merge gate. Require the status sequester/gate/main, and neither of these jobs.
# Replace COMMIT with a full commit id of Sequester. Add no step that checks out the change.
name: Sequester

on:
  pull_request_target:
    branches: [main]
    types: [opened, reopened, synchronize, edited] # edited: the target may have changed
  workflow_run:
    workflows: [Sequester queue]
    types: [completed]
  push:
    branches: [main]

permissions: {}

jobs:
  review:
    if: github.event.action != 'edited' || github.event.changes.base
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    environment: sequester-review
    permissions:
      contents: read
    steps:
      - uses: sequester/sequester/contrib/github@COMMIT
        with:
          daemon: ${{ vars.SEQUESTER_DAEMON }}
          token: ${{ secrets.SEQUESTER_TOKEN }}
          key: ${{ vars.SEQUESTER_KEY }}
          policy: ${{ vars.SEQUESTER_POLICY }}
          ca: ${{ vars.SEQUESTER_CA_PEM }}
          branches: main

  post:
    needs: review
    if: always() && (github.event.action != 'edited' || github.event.changes.base)
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    environment: sequester-post
    steps:
      - id: app
        uses: actions/create-github-app-token@1b10c78c7865c340bc4f6099eb2f838309f1e8c3 # v3.1.1
        with:
          client-id: ${{ vars.SEQUESTER_APP_CLIENT_ID }}
          private-key: ${{ secrets.SEQUESTER_APP_KEY }}
          permission-statuses: write
          permission-pull-requests: write
      - uses: sequester/sequester/contrib/github/post@COMMIT
        with:
          mode: gate
          result: ${{ needs.review.result }}
          github-token: ${{ steps.app.outputs.token }}
