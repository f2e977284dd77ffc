// `input` is a string. With an `input` schema in SKILL.md's frontmatter, it is the validated JSON.
fn run(input) {
    if input == "" {
        throw "give a name to greet";
    }
    `Hello, ${input}!`
}
