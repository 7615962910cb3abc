name: Sequester review
description: >-
  Reviews a change without checking it out, and posts nothing. With a daemon it is a
  merge gate; without one it is advisory.

inputs:
  daemon:
    description: The daemon's URL.
  token:
    description: An operator's token for the daemon.
  key:
    description: The ledger's public key, or the text of a trust file.
  policy:
    description: The digests of the policies that may authorize, separated by white space.
  ca:
    description: The PEM certificate of the daemon's private CA.
  branches:
    description: The protected branches, separated by white space. The default branch, if empty.
  reviewer:
    description: A reviewer that the config names.
  test:
    description: A test that the config names.
  build:
    description: false uses the sequester on PATH.
    default: "true"
  github-token:
    description: Reads the repository.
    default: ${{ github.token }}

outputs:
  mode:
    description: gate or advisory.
    value: ${{ steps.review.outputs.mode }}
  authorized:
    description: true only if a gate verified an authorizing receipt.
    value: ${{ steps.review.outputs.authorized }}
  verdict:
    description: The last review's verdict, or none.
    value: ${{ steps.review.outputs.verdict }}
  report:
    description: The folder that is uploaded as the artifact sequester-report.
    value: ${{ steps.review.outputs.report }}

runs:
  using: composite
  steps:
    - if: inputs.build != 'false'
      uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
      with:
        go-version: stable
        cache: false # Other workflows can write the cache.
    - if: inputs.build != 'false'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/build"'
    - if: inputs.daemon == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/apparmor"'
    - id: review
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/review"'
      env:
        SEQUESTER_DAEMON: ${{ inputs.daemon }}
        SEQUESTER_TOKEN: ${{ inputs.token }}
        SEQUESTER_KEY: ${{ inputs.key }}
        SEQUESTER_POLICY: ${{ inputs.policy }}
        SEQUESTER_CA_PEM: ${{ inputs.ca }}
        SEQUESTER_BRANCHES: ${{ inputs.branches }}
        SEQUESTER_REVIEWER: ${{ inputs.reviewer }}
        SEQUESTER_TEST: ${{ inputs.test }}
        FORGE_TOKEN: ${{ inputs.github-token }}
    - if: always() && steps.review.outputs.report != ''
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: sequester-report
        path: ${{ steps.review.outputs.report }}
        overwrite: true
