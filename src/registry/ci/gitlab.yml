# Include this file in .gitlab-ci.yml, and turn on "Pipelines must succeed".
# Set two CI/CD variables: SOUL_SOURCE, the git URL of Soul's source, and SOUL_COMMIT, the commit to build.
soul:
  image: rust:1
  inherit:
    default: false
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
    SOUL_DIR: .
  script:
    # Outside the checkout, so that no file of the merge request has a part in the build.
    - |
      (cd / && cargo install --locked --root /tmp/soul soul-skills \
        --git "${SOUL_SOURCE:?set this CI/CD variable}" \
        --rev "${SOUL_COMMIT:?set this CI/CD variable}")
    - git fetch origin "+refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME:refs/soul/base"
    - git -c user.name=Soul -c user.email=soul@localhost merge --no-ff --no-edit refs/soul/base
    - /tmp/soul/bin/soul verify --base refs/soul/base --summary /tmp/soul-summary.md
  after_script:
    - cp --remove-destination /tmp/soul-summary.md soul-summary.md
  artifacts:
    when: always
    paths: [soul-summary.md]
