fn run(input) {
    let prefix = if input.version.starts_with("v") { "v" } else { "" };
    let parts = input.version.sub_string(prefix.len()).split(".").map(|part| parse_int(part));

    let kinds = [];
    let unclassified = [];
    for message in input.commits {
        let kind = kind_of(message);
        kinds.push(kind);
        if kind == () {
            unclassified.push(lines_of(message)[0]);
        }
    }

    // Whether to call a release 1.0.0 is for a person to decide.
    let bump = if "breaking" in kinds && parts[0] > 0 {
        parts = [parts[0] + 1, 0, 0];
        "major"
    } else if "breaking" in kinds || "feat" in kinds {
        parts = [parts[0], parts[1] + 1, 0];
        "minor"
    } else if "fix" in kinds || "perf" in kinds {
        parts[2] += 1;
        "patch"
    } else {
        "none"
    };
    #{ version: `${prefix}${parts[0]}.${parts[1]}.${parts[2]}`, bump: bump, unclassified: unclassified }
}

// "breaking", the commit's type, or () if it has none.
fn kind_of(message) {
    let lines = lines_of(message);
    for line in lines {
        if line.starts_with("BREAKING CHANGE:") || line.starts_with("BREAKING-CHANGE:") {
            return "breaking";
        }
    }
    let head = lines[0].split(": ")[0];
    let kind = head.split("(")[0];
    if head == lines[0] || " " in kind {
        return;
    }
    if head.ends_with("!") { "breaking" } else { kind.to_lower() }
}

fn lines_of(message) {
    message.trim();
    message.replace("\r\n", "\n");
    message.split("\n")
}
