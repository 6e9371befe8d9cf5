# Comments the plan on a merge request, applies it on merge, and looks for drift on a pipeline schedule.
# Each run on the clusters leaves a status page as an artifact.
# REPAIR_DRIFT=true makes a scheduled pipeline repair drift. STATUS_PAGES=true also puts the status pages on
# GitLab Pages: turn on its access control first.
# Protected variables, scoped to each environment: KUBECONFIG (a file), PULUMI_BACKEND_URL,
# PULUMI_CONFIG_PASSPHRASE, and whatever the backend logs in with.
# For the comment: PLAN_COMMENT_TOKEN, a project token with the Reporter role and the api scope.
default:
  image: python:3.12
  before_script:
    - pip install -r requirements.txt
    - fleettree tools install

.each-stack:
  parallel:
    matrix:
      - STACK: [staging, prod]

.on-clusters:
  extends: .each-stack
  stage: deploy
  resource_group: fleet-$STACK
  after_script: # so after a failure too
    - mkdir -p public
    - fleettree status --stack "$STACK" --format html > "public/$STACK.html"
  artifacts:
    when: always
    paths: [public]

plan:
  extends: .each-stack
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  script:
    - base="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    - fleettree plan --stack "$STACK" --base "$base" --format markdown > plan.md
    - |
      if [ -n "$PLAN_COMMENT_TOKEN" ]; then
        printf 'PRIVATE-TOKEN: %s' "$PLAN_COMMENT_TOKEN" |
          curl --fail --silent --show-error --output /dev/null --header @- --data-urlencode body@plan.md \
            "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      fi
  artifacts:
    paths: [plan.md]

up:
  extends: .on-clusters
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  environment:
    name: $STACK
  script:
    - ': "${PULUMI_BACKEND_URL:?must be set, or the state would be lost with this runner}"'
    - fleettree up --yes --stack "$STACK"

repair:
  extends: .on-clusters
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $REPAIR_DRIFT == "true"
  environment:
    name: $STACK
  script:
    - ': "${PULUMI_BACKEND_URL:?must be set, or the state would be lost with this runner}"'
    - fleettree up --refresh --yes --stack "$STACK"

drift:
  extends: .on-clusters
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $REPAIR_DRIFT != "true"
  environment:
    name: $STACK
    action: verify
  script:
    - fleettree drift --exit-code --stack "$STACK"

pages:
  stage: .post
  rules:
    - if: $STATUS_PAGES == "true" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE =~ /^(push|schedule)$/
      when: always
  before_script: []
  script:
    - ls public
  artifacts:
    paths: [public]
