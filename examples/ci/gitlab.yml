# For .gitlab-ci.yml. The runner needs cordon installed, and user namespaces: cordon --doctor.
# What follows "cordon" can change the checkout, but sees none of the job's variables or tokens.
stages: [test, report]

test:
  stage: test
  tags: [cordon]
  script:
    # The runner may have left the job's token in the remote's URL.
    - git remote set-url origin "$CI_PROJECT_URL"
    # A dotenv report sets the variables of later jobs, so the project must not write it.
    - rm -f outputs.env && touch outputs.env
    - confined() { cordon -p default --protect outputs.env --env CI --timeout 15m "$@"; }
    # It can download from the private registry with this CI variable, and cannot read it.
    # With a token in your client's own settings, "-p npm --secret npm" does the same.
    - confined --secret REGISTRY_TOKEN@a.test --allow 'GET a.test' -- make fetch
    - confined make test
    # Another compiler, from its image. The runner needs no container engine for this.
    - cordon --image gcc:14 --mode discard --timeout 15m -c 'make -B greet && ./greet image'
    - version=$(confined make -s version)
    - '[[ $version =~ ^[0-9A-Za-z.+-]+$ ]] || exit 1'
    - echo "VERSION=$version" >outputs.env
  artifacts:
    reports:
      dotenv: outputs.env

report:
  stage: report
  script:
    - echo "tested version $VERSION"
