# Only for a merge queue. A merge_group workflow is read from the queued commit, so this
# one holds nothing. Its end starts the gate, which is read from the default branch.
name: Sequester queue

on:
  merge_group:
    branches: [main]

permissions: {}

jobs:
  signal:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - run: "true"
