//! Any bytes as a transcript, and as the script of a shell call with secrets planted in it.

#![no_main]

use serde_json::{Value, json};
use soul::{
    distill::{Step, read_transcript},
    skill::find_secrets,
};

const PASSWORD: &str = "tulipbulb";
const TOKEN: &str = "Zq3Vx8Lm2Rt7Kd5Wn9Hb4Jc6Fy1Gs0PeUa7T";
/// What each of these characters in a script stands for.
const PLANTS: [(char, &[&str]); 6] = [
    ('\x01', &["ghp_", TOKEN]),
    ('\x02', &[" --password=", PASSWORD, " "]),
    ('\x03', &[" DB_PASSWORD=", PASSWORD, " "]),
    ('\x04', &[" postgres://ann:", PASSWORD, "@db/app "]),
    ('\x05', &[" /home/", PASSWORD, "/notes "]),
    ('\x06', &[" ship --token ", PASSWORD, " "]),
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    steps_in(bytes).iter().for_each(is_harmless);

    let text = String::from_utf8_lossy(bytes).replace("tulip", "");
    let script = PLANTS.iter().fold(text, |text, (mark, plant)| text.replace(*mark, &plant.concat()));
    let steps = Step::all_in(&script);
    assert!(steps.len() <= 32);
    steps.iter().for_each(is_harmless);
    for Step { action, command } in &steps {
        let is_kept = |secret| action.contains(secret) || command.contains(secret);
        assert!(!is_kept(PASSWORD) && !is_kept(TOKEN), "a secret survives in {action:?} or {command:?}");
    }

    let (status, is_failed) = (bytes.len() % 2, bytes.len() % 2 == 1);
    let expected = if is_failed { Vec::new() } else { steps };
    let claude = [
        json!({ "type": "tool_use", "id": "1", "name": "Bash", "input": { "command": script } }),
        json!({ "type": "tool_result", "tool_use_id": "1", "is_error": is_failed }),
    ];
    let arguments = json!({ "command": ["bash", "-lc", script] }).to_string();
    let codex = [
        json!({ "type": "function_call", "call_id": "1", "name": "shell", "arguments": arguments }),
        json!({ "type": "function_call_output", "call_id": "1", "output": format!("Exit code: {status}") }),
    ];
    for [call, result] in
        [claude.map(|it| json!({ "message": { "content": [it] } })), codex.map(|it| json!({ "payload": it }))]
    {
        assert_eq!(steps_in(format!("{call}\n{result}").as_bytes()), expected, "only a success counts");
    }
});

fn steps_in(transcript: &[u8]) -> Vec<Step> {
    let (mut calls, mut read) = (Vec::<Value>::new(), 0);
    let take = |call| {
        calls.push(json!(call));
        Ok(())
    };
    read_transcript(transcript, 0, take, |bytes| read += bytes).unwrap();
    assert_eq!(read, transcript.len(), "no line stops the reading");
    calls
        .iter_mut()
        .flat_map(|call| serde_json::from_value::<Vec<Step>>(call["steps"].take()).unwrap())
        .collect()
}

fn is_harmless(Step { action, command }: &Step) {
    for text in [action, command] {
        assert!(text.len() <= 400 && find_secrets(text.as_bytes()).is_empty(), "{text:?}");
        let is_word =
            |word: &str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_graphic() && it != b'`');
        assert!(text.split(' ').all(is_word), "{text:?} is words, and fits in a code block");
    }
}
