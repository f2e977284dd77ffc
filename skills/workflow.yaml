# Soul's own jobs, for `soul guide`. They belong to no skill, so they add nothing to an agent's prompt.
# A test checks every `soul ...` command and flag that is named here.
version: 1
workflows:
  - name: write-a-skill
    title: Write a skill yourself
    summary: Start a playbook or a script from a template, and get it ready for review.
    required_inputs:
      - A name, and what the skill should tell an agent or compute
    optional_inputs:
      - A description that says when to use it
    steps:
      - "`soul new NAME` makes a folder in the queue. Add --script for a script and its test."
      - Edit the files in any editor.
      - "`soul check` lists what would hold it up, and `soul try NAME` shows what an agent would get."
    approval: None to write it. It goes live only when a person signs it.
    result: A candidate in skills-candidates/, recorded in git.
    boundary: No agent is served a candidate. A script runs only in the sandbox, without files or network.
    examples:
      - soul new deploy --description 'Ship a release. Use when asked to deploy.'
      - soul new greet --script

  - name: import-skills
    title: Bring in skills from elsewhere
    summary: Queue the skills of a folder, a git repository, an archive or a lockfile, and follow their changes.
    required_inputs:
      - The source's path or address
    optional_inputs:
      - Which of its skills to take
    steps:
      - "`soul add SOURCE` copies each skill into the queue, and notes where it came from."
      - Later, `soul update` queues upstream's changes as refinements.
    approval: None to import. Each skill, and each later change to it, needs a signature to go live.
    result: Candidates, each with its origin and findings.
    boundary: Upstream cannot change a live skill.
    examples:
      - soul add ~/.claude/skills
      - soul update --check

  - name: review-and-approve
    title: Review a candidate, and approve or reject it
    summary: Read exactly what would reach your agents, and sign that revision.
    required_inputs:
      - Your approval key, which `soul key new` makes
    optional_inputs:
      - A candidate's id. Without one you go through the whole queue
      - The codes of the holds that you accept
    steps:
      - "`soul list` shows the queue."
      - "`soul show ID` shows a candidate and its findings, and `soul diff ID` what it changes."
      - "`soul approve ID` signs it, and `soul reject ID` drops it. `soul review` asks about each in turn."
    approval: A preview, a question, and then your key's passphrase or touch. A team's policy may need more signers.
    result: The signed revision is live, and the commit says who signed it. A rejected draft stays in git's history.
    boundary: A signature covers those bytes only, so any edit needs a new one. The watcher and the MCP server cannot sign.
    examples:
      - soul review
      - soul approve deploy
      - soul reject deploy --reason 'It skips the tests.'

  - name: change-or-roll-back
    title: Change a live skill, or undo a change
    summary: Refine a skill while its signed revision goes on being served, or go back to an earlier one.
    required_inputs:
      - The skill's name, and your approval key
    optional_inputs:
      - The number of the revision to go back to
    steps:
      - Edit the skill under skills/, or pipe its new text to `soul refine NAME`.
      - Read `soul diff NAME`, then `soul approve NAME`.
      - "`soul log NAME` shows its history, and `soul revert NAME` brings back the revision before."
    approval: A change and a revert are each previewed and signed.
    result: A new signed revision.
    boundary: An unsigned edit is never served, and history is never rewritten. Reverting revision 1 removes the skill.
    examples:
      - soul diff deploy
      - soul revert deploy --to 2

  - name: connect-an-agent
    title: Connect an agent
    summary: Keep an agent's skill folder equal to the live skills, or serve them to it over MCP.
    required_inputs:
      - The agent's name, or the folder that it reads skills from
    optional_inputs:
      - The toolsets that it has, and which skills it should get
    steps:
      - "`soul connect AGENT` queues the skills that the agent has, and gives it the live ones."
      - "`soul connect AGENT --mcp` adds the MCP server to its settings."
      - "`soul watch --detach` keeps the folder current. Without a watcher, `soul sync` makes one pass."
    approval: The skills that the agent had, and whatever it writes later, wait for your review.
    result: The agent gets signed skills, and what it writes in its folder becomes a candidate.
    boundary: An agent can draft, and cannot approve unless it has a shell and your key is unlocked. It may read its own write before the guard undoes it.
    examples:
      - soul connect claude
      - soul connect cursor --mcp
      - soul disconnect claude

  - name: team-review
    title: Approve as a team, through pull requests
    summary: Have several people sign a revision before it reaches anyone's agents.
    required_inputs:
      - A shared git remote, and each approver's public key
    optional_inputs:
      - How many people must sign
    steps:
      - An admin runs `soul approvers add NAME PUBKEY_FILE` for each person, and `soul approvers threshold N`.
      - "Commit `review: pull-request` in .soul/config.yaml. `soul init --ci github` writes the check to require."
      - Each person accepts the registry in their clone with `soul trust ID`.
      - The author runs `soul submit ID`, and each approver `soul review --pr NUMBER`.
      - After the merge, everyone runs `soul pull`.
    approval: Each approver signs the same bytes with their own key. Admins sign changes to the policy.
    result: The skill is live on each machine that has pulled and verified it.
    boundary: A forge's Approve button is not a signature. Whoever can write the repository can take a skill offline, and cannot put one live.
    examples:
      - soul approvers add bob bob.pub
      - soul submit deploy
      - soul review --pr 12

  - name: retire-and-restore
    title: Retire skills that do not help, and restore them
    summary: Pause the skills whose record is failing or faded, or the weakest when there are too many.
    required_inputs:
      - Outcomes, from script runs, from `soul record` or from an agent's hooks
    optional_inputs:
      - Your own limits, under `retirement` in .soul/config.yaml
    steps:
      - "`soul stats` shows each skill's record."
      - "`soul retire` shows the plan, with a reason for each skill, and offers to apply it."
      - "`soul restore NAME` brings one back, with a fresh record."
    approval: You confirm the plan, unless you have turned on auto mode. Neither direction needs a signature.
    result: Retired skills leave prompts, search and agents' folders, and stay in the registry.
    boundary: It deletes nothing, and covers only this registry's skills. One with too little evidence is never retired.
    examples:
      - soul retire
      - soul restore deploy

  - name: take-a-skill-offline
    title: Take a skill offline now
    summary: Stop agents from getting a skill, for a while or for good.
    required_inputs:
      - The skill's name
    optional_inputs:
      - The reason
    steps:
      - "`soul disable NAME` pauses it, and `soul enable NAME` ends the pause."
      - "`soul remove NAME` takes it out for good."
    approval: None for a pause. A removal is previewed, and one approver signs it.
    result: Agents no longer get the skill. Its text stays in git's history.
    boundary: An agent that has already read the skill still knows it. Other machines follow when they pull.
    examples:
      - soul disable deploy --local --reason 'The cluster is moving.'
      - soul remove deploy

  - name: propose-to-live
    title: Take a missing capability from proposal to live skill
    summary: Agree on what one bounded skill must do before anyone builds it, and hold the result to that.
    required_inputs:
      - The skill's name, scope, risk class and expected behaviour
      - The tests that it must pass, each an input and the output expected
    optional_inputs:
      - Known weaknesses
    steps:
      - "`soul propose` records the gap."
      - "`soul scope ID` signs the proposal, and opens a Beta workspace with a hand-off."
      - A person or an agent builds it there, or `soul build ID` asks your model to.
      - "`soul test ID` and `soul try ID` gather evidence, and `soul approve ID` signs the result."
      - "`soul promote ID` makes it live, and `soul close ID` clears the proposal away."
    approval: Two signatures, first on the scope and then on the code. Promoting and closing are steps of their own.
    result: A live skill that passed the tests of its signed proposal.
    boundary: The scope's signature approves no code. An edit voids the evidence, and a new skill never replaces a live one.
    examples:
      - soul scope slug
      - soul promote slug

  - name: build-with-a-model
    title: Have a model build a scoped proposal
    summary: Ask your model for one candidate, and test it in the sandbox.
    required_inputs:
      - A proposal whose scope is signed
    needs_model: true
    steps:
      - "`soul build ID` sends the proposal and the drafting guide to the model."
      - The reply is checked and tested once. `soul show ID` has the outcome.
    approval: The scope is signed before, and the candidate is reviewed and signed after.
    result: A Beta marked with the model's name, or a failure that is kept and shown as one.
    boundary: The model gets no tools or files, and no second try. Nothing goes live.
    examples:
      - soul build slug

  - name: author-from-a-sentence
    title: Have a model draft a skill from a sentence
    summary: Get one script or playbook from a request, where the policy asks for no proposal.
    required_inputs:
      - What the skill should do
    needs_model: true
    steps:
      - "`soul author REQUEST` sends the request and the drafting guide to the model."
      - The reply is checked, and a script is tested once. `soul review` takes it from there.
    approval: None to draft. The candidate is reviewed and signed like any other.
    result: A candidate marked with the model's name, or a failure that is kept and shown as one.
    boundary: The model gets no tools or files, and no second try. Nothing goes live.
    examples:
      - soul author --script 'Turn a title into a URL slug'

  - name: distill-repeated-work
    title: Learn playbooks from repeated work
    summary: Find procedures that succeeded in at least three conversations, and draft a playbook for each.
    required_inputs:
      - Claude Code or Codex transcripts, or the events that an agent's hooks recorded
    optional_inputs:
      - A model in your settings, for better prose
    steps:
      - "`soul distill PATH` reads transcripts. With no path it reads the recorded events."
      - "`soul review` shows each draft with its steps, counts and dates."
    approval: None to draft. Each playbook is reviewed and signed like any other.
    result: At most three candidates a pass, and none that is live, pending or was once rejected.
    boundary: It runs none of the commands that it reads. No secret, home path or tool output reaches a draft.
    examples:
      - soul distill ~/.claude/projects

  - name: inspect-files
    title: Let an agent look into a folder
    summary: List a folder, describe a path or read a short text file, under a folder that you granted.
    required_inputs:
      - What to do (list, describe or read), and the path
    skills: [files.inspect]
    steps:
      - "`soul grant files.inspect DIR` names the folder."
      - The agent calls the tool, once for each path.
    approval: Your grant, once. Calls need no more.
    result: Up to 100 entries, or 32 KiB of text.
    boundary: It changes nothing, and refuses hidden paths, symlinks and what looks like a secret.
    examples:
      - soul grant files.inspect ~/notes
      - soul show files.inspect

  - name: inspect-a-repository
    title: Let an agent see where a repository stands
    summary: Give the branch, the changed paths, the last commits and the diff of a repository that you granted.
    required_inputs:
      - The repository, if several are granted
    skills: [repository.inspect]
    steps:
      - "`soul grant repository.inspect DIR` names the repository."
      - The agent calls the tool.
    approval: Your grant, once. Calls need no more.
    result: Up to 100 changed paths, 10 commits and 24 KiB of diff.
    boundary: It changes nothing, runs nothing and contacts no remote. A file that holds a secret is withheld.
    examples:
      - soul grant repository.inspect ~/work/site
      - soul run repository.inspect

  - name: diagnose-the-network
    title: Find out why something cannot be reached
    summary: Check local addresses and routes, one name, a fixed probe or one TCP port.
    required_inputs:
      - The question (local, resolve, probe or connect)
    optional_inputs:
      - One host, and one port
    skills: [network.diagnose]
    steps:
      - "`soul grant network.diagnose` allows it."
      - The agent asks one question a call.
    approval: Your grant, once. Calls need no more.
    result: The answer, or why there is none, within seconds.
    boundary: It does not scan, monitor, send a payload or change a setting.
    examples:
      - soul grant network.diagnose
      - soul show network.diagnose

  - name: compose-a-file
    title: Have an agent write one file, once you have read it
    summary: Preview a new Markdown, text or JSON file under a granted folder, and write it when you confirm.
    required_inputs:
      - The file's path, and its whole text
    skills: [workspace.artifact.compose]
    steps:
      - "`soul grant workspace.artifact.compose DIR` names the folder."
      - The agent composes the file. Nothing is written yet.
      - "`soul confirm` lists what waits, and `soul confirm TOKEN` shows the text and asks."
    approval: A person confirms each file, within 15 minutes.
    result: One new file of at most 256 KiB.
    boundary: No file is replaced, and the agent is never given the token.
    examples:
      - soul grant workspace.artifact.compose ~/reports
      - soul confirm

  - name: research-the-web
    title: Research a question on the public web
    summary: Search, and read the top pages as text with their addresses and digests.
    required_inputs:
      - Up to three queries, or the addresses of pages
    optional_inputs:
      - How many sources to read, up to eight
    skills: [web.research]
    steps:
      - "`soul grant web.research searxng URL`, or `soul grant web.research brave`, names the search service."
      - The agent calls the tool, and can pass its Markdown on to workspace.artifact.compose.
    approval: Your grant, once. Saving the result needs your confirmation.
    result: Each source's text, marked as untrusted.
    boundary: Only public HTTPS addresses are read, and no link is followed. Queries leave this machine.
    examples:
      - soul grant web.research searxng http://localhost:8888
      - soul show web.research

  - name: review-in-a-browser
    title: Review, write and run skills in a browser
    summary: Open the dashboard, which has the queue, the skills, an editor and the history.
    required_inputs:
      - A browser on this machine
    steps:
      - "`soul ui` prints a link that works once."
    approval: The same as at the terminal. Each signature needs your key, and its passphrase.
    result: Whatever you decide there, recorded in git.
    boundary: It listens on loopback only, and holds no rules of its own.
    examples:
      - soul ui
