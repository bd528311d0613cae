# For .github/workflows/. A step with "shell: cordon-step {0}" is confined: it can change the
# checkout and set its outputs, but cannot reach $GITHUB_ENV, $GITHUB_PATH or the runner's tokens.
name: test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.build.outputs.version }}
    steps:
      - name: Install cordon
        env:
          # A clone URL and a tag, in the repository's variables.
          URL: ${{ vars.CORDON_URL }}
          TAG: ${{ vars.CORDON_TAG }}
        run: |
          if command -v cordon; then exit; fi
          git clone --depth 1 --branch "$TAG" "$URL" "$RUNNER_TEMP/cordon"
          cd "$RUNNER_TEMP/cordon"
          ./bootstrap build
          sudo make -C build install
          sudo apparmor_parser -r /usr/local/share/cordon/apparmor/cordon

      # The policy is here, and not in the checkout, where a step could change it for the next.
      - name: Define cordon-step
        run: |
          mkdir "$RUNNER_TEMP/cordon-step"
          cd "$RUNNER_TEMP/cordon-step"
          cat >step.ini <<'END'
          [policy]
          include = default
          [workspace]
          path = ${GITHUB_WORKSPACE}
          [files]
          rw = ${GITHUB_OUTPUT}
          rw = -${GITHUB_STEP_SUMMARY}
          # The runner takes local actions from here.
          protect = -${GITHUB_WORKSPACE}/.github
          [env]
          pass = CI GITHUB_OUTPUT GITHUB_STEP_SUMMARY GITHUB_WORKSPACE GITHUB_SHA GITHUB_REF
          END
          cat >cordon-step <<'END'
          #!/bin/sh
          script=$1
          shift
          exec cordon -p "${0%/*}/step.ini" --ro "$script" "$@" -- bash -eo pipefail "$script"
          END
          chmod +x cordon-step
          echo "$PWD" >>"$GITHUB_PATH"

      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # cordon's options go after {0}. The step can download from the private registry with this
      # token, and cannot read it. After setup-node and the like, "-p npm --secret npm" does the same.
      - name: Fetch
        shell: cordon-step {0} --secret REGISTRY_TOKEN@a.test --allow GET,a.test
        env:
          REGISTRY_TOKEN: ${{ secrets.REGISTRY_TOKEN }}
        run: make fetch

      - name: Build and test
        id: build
        shell: cordon-step {0} --timeout 15m
        run: |
          make test
          echo "version=$(make -s version)" >>"$GITHUB_OUTPUT"

      # The runner needs no container engine for this. With KVM, --vm would run it in a microVM.
      - name: Test with another compiler
        shell: cordon-step {0} --image gcc:14 --mode discard --timeout 15m
        run: make -B greet && ./greet image

      # An output is the untrusted step's own text: take it through env, never into the script.
      - name: Report
        env:
          VERSION: ${{ steps.build.outputs.version }}
        run: printf 'tested version %q\n' "$VERSION"
