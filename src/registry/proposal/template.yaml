# A proposal is for ONE bounded capability that no live skill has.
# A change to the system itself (Soul, the agent, its tools or permissions) does not belong here.
# Nor does a gap that a question to the user, or some research, would close.
#
# Fill it in, then have it signed with `soul scope {name}`. Any later edit voids that signature.
version: 1
name: '{name}'
# script: Rhai that runs in the sandbox. playbook: instructions that an agent follows.
kind: script
# What it covers, and where it stops.
scope: ''
# The harm that a wrong result could do: low, medium or high.
risk: low
# What it is given, and what it must do with that.
behaviour: ''
# What it is known not to handle.
weaknesses: []
# At least one. A script is run on each `input` and must return `expected`.
# For a playbook, give a request and the result to expect: the approver checks those by hand.
tests:
  - input: ''
    expected: ''
