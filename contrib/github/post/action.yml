name: Sequester post
description: Posts a review's report and, for a gate, the commit status. It sees no source and no key.

inputs:
  mode:
    description: gate or advisory. Advisory sets no status.
    required: true
  result:
    description: The result of the job that reviewed, from the needs context.
    required: true
  github-token:
    description: Writes pull requests and, for a gate, commit statuses.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      continue-on-error: true # No report is a failure to post.
      with:
        name: sequester-report
        path: ${{ runner.temp }}/sequester-report
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/../scripts/post"'
      env:
        MODE: ${{ inputs.mode }}
        REVIEW_RESULT: ${{ inputs.result }}
        REPORT: ${{ runner.temp }}/sequester-report
        FORGE_TOKEN: ${{ inputs.github-token }}
