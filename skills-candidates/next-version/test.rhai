fn expect(version, commits, wanted) {
    let got = run(#{ version: version, commits: commits }).version;
    if got != wanted {
        throw `${version} after ${commits} gave ${got}, not ${wanted}`;
    }
}

fn test() {
    expect("1.4.2", ["docs: fix a typo"], "1.4.2");
    expect("1.4.9", ["fix: keep the header"], "1.4.10");
    expect("v1.4.2", ["fix: keep the header", "feat(cli): add --json"], "v1.5.0");
    expect("1.4.2", ["refactor(api)!: drop v1"], "2.0.0");
    expect("1.4.2", ["fix: rename a flag\r\n\r\nBREAKING CHANGE: -x is gone"], "2.0.0");
    expect("0.4.2", ["feat!: drop v1"], "0.5.0");
    run(#{ version: "1.0.0", commits: ["Tidy up\n\nfeat: no"] }).unclassified == ["Tidy up"]
}
