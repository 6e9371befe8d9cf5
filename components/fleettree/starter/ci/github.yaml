# Comments the plan on a pull request, applies it on merge, and looks for drift every night.
# Each GitHub environment (staging, prod) needs the secrets KUBECONFIG_YAML, PULUMI_BACKEND_URL and
# PULUMI_CONFIG_PASSPHRASE, and whatever its backend logs in with.
name: fleet

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

jobs:
  plan:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    strategy:
      fail-fast: false
      matrix:
        stack: [staging, prod]
    env:
      STACK: ${{ matrix.stack }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # the trial merge, and the branch that it goes into
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt && fleettree tools install
      - name: Plan, with no credentials
        run: |
          fleettree plan --stack "$STACK" --base HEAD^1 --format markdown > "$RUNNER_TEMP/plan.md"
          cat "$RUNNER_TEMP/plan.md" >> "$GITHUB_STEP_SUMMARY"
      - name: Comment
        # A fork's token cannot comment. Its plan is in the job's summary.
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        run: gh pr comment "$PULL_REQUEST" --body-file "$RUNNER_TEMP/plan.md"

  clusters:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    strategy:
      max-parallel: 1
      fail-fast: ${{ github.event_name == 'push' }}
      matrix:
        stack: [staging, prod]
    environment: ${{ matrix.stack }}
    concurrency: fleet-${{ github.event_name }}-${{ matrix.stack }}
    env:
      STACK: ${{ matrix.stack }}
      PULUMI_BACKEND_URL: ${{ secrets.PULUMI_BACKEND_URL }}
      PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt && fleettree tools install
      - name: Credentials
        env:
          KUBECONFIG_YAML: ${{ secrets.KUBECONFIG_YAML }}
        run: |
          : "${PULUMI_BACKEND_URL:?must be set, or the state would be lost with this runner}"
          (umask 077 && printenv KUBECONFIG_YAML > "$RUNNER_TEMP/kubeconfig")
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
      - if: github.event_name == 'push'
        run: fleettree up --yes --stack "$STACK"
      - if: github.event_name == 'schedule'
        run: fleettree drift --exit-code --stack "$STACK"
