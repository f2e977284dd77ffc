fn expect(csv, wanted) {
    let got = "";
    try { got = run(csv); } catch (error) { got = error; }
    if got != wanted {
        throw `${csv} gave ${got}`;
    }
}

fn test() {
    let table = "| a | b |\n|---|---|\n| 1 |  |\n";
    expect("a,b\n1,", table);
    expect("\uFEFFa,b\r\n\r\n1,\"\"\r\n", table);
    expect("\"x, \"\"y\"\"\nz\",5\" a|b", "| x, \"y\"<br>z | 5\" a\\|b |\n|---|---|\n");
    expect("a,b\n1", "row 2 has 1 cells, and the header has 2");
    expect("a\n\"1", "row 2 has a quote that is never closed");
    expect("", "the input has no rows");
    true
}
