fn run(input) {
    if input.starts_with("\uFEFF") {
        input.crop(1);
    }
    input.replace("\r\n", "\n");
    let rows = rows_of(input);
    if rows.is_empty() {
        throw "the input has no rows";
    }

    let columns = rows[0].len();
    let table = "";
    for (row, index) in rows {
        if row.len() != columns {
            throw `row ${index + 1} has ${row.len()} cells, and the header has ${columns}`;
        }
        for cell in row {
            table += `| ${escape(cell)} `;
        }
        table += "|\n";
        if index == 0 {
            for column in 0..columns {
                table += "|---";
            }
            table += "|\n";
        }
    }
    table
}

fn rows_of(text) {
    let rows = [];
    let row = [];
    let cell = "";
    // Where the last letter left us: at a row's or a cell's "start", in a "bare" or "quoted" cell, or "closed".
    let state = "start";
    for letter in text + "\n" {
        if state == "quoted" {
            if letter == '"' { state = "closed"; } else { cell += letter; }
        } else if letter == '"' && state != "bare" {
            // A quote straight after a closing one is a doubled quote.
            if state == "closed" { cell += letter; }
            state = "quoted";
        } else if letter != ',' && letter != '\n' {
            cell += letter;
            state = "bare";
        } else if letter == ',' || state != "start" || !row.is_empty() {
            row.push(cell);
            cell = "";
            state = "start";
            if letter == '\n' {
                rows.push(row);
                row = [];
            }
        }
    }
    if state == "quoted" {
        throw `row ${rows.len() + 1} has a quote that is never closed`;
    }
    rows
}

fn escape(cell) {
    for mark in "\\|`*_~[<&" {
        cell.replace(mark, "\\" + mark);
    }
    cell.replace("\n", "<br>");
    cell
}
