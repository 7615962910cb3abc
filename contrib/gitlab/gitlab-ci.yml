# The merge gate. Keep this file in a project that authors cannot write, and name it as
# the guarded project's CI/CD configuration file. Replace COMMIT with a full commit id of Sequester.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"

.sequester:
  image: golang:1.26
  variables:
    GIT_STRATEGY: empty # The change is never checked out.
    SEQUESTER_SOURCE: /opt/sequester
  before_script:
    - apt-get update -qq && apt-get install -y -qq jq
    - git init --quiet "$SEQUESTER_SOURCE"
    - git -C "$SEQUESTER_SOURCE" fetch --quiet --depth 1 https://github.com/sequester/sequester COMMIT
    - git -C "$SEQUESTER_SOURCE" checkout --quiet FETCH_HEAD

sequester-review:
  extends: .sequester
  stage: test
  environment: {name: sequester-review, action: verify}
  dependencies: [] # Another job's artifacts are the change's own work.
  script:
    - CGO_ENABLED=0 go install -C "$SEQUESTER_SOURCE" ./cmd/sequester
    - '"$SEQUESTER_SOURCE/contrib/gitlab/review"'
  artifacts:
    when: always
    paths: [sequester-report/]

sequester-post:
  extends: .sequester
  stage: .post
  environment: {name: sequester-post, action: verify}
  dependencies: [sequester-review]
  when: always
  allow_failure: true
  script:
    - '"$SEQUESTER_SOURCE/contrib/gitlab/post"'
