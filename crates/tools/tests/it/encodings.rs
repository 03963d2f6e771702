use std::fs;

use serde_json::json;

use crate::support::{World, has, scope};

type Encode = fn(&str) -> Vec<u8>;

const ENCODINGS: [(&str, Encode); 3] = [
    ("little", |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ("big", |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
    ("eight", |text| text.as_bytes().to_vec()),
];

#[tokio::test]
async fn a_marked_file_is_read_searched_and_changed_in_its_own_encoding() {
    let world = World::new("");
    let agent = world.agent().await;
    for (path, encode) in ENCODINGS {
        let stored = || fs::read(world.path(path)).unwrap();
        world.write(path, encode("\u{feff}héllo\r\n𝄞 clef\r\n"));
        assert_eq!(agent.ok("read_file", json!({"path": path})).await, "1\théllo\n2\t𝄞 clef\n");
        let found = agent.ok("grep", json!({"pattern": "^hé.*o$", "glob": path})).await;
        assert_eq!(found, format!("{path}:1:héllo\n"));

        agent.ok("edit_file", json!({"path": path, "old": "o\n𝄞", "new": "ö\n\n𝄢"})).await;
        assert_eq!(stored(), encode("\u{feff}héllö\r\n\r\n𝄢 clef\r\n"));
        for content in ["new\n", "\u{feff}new\n"] {
            agent.write(1, path, content).await;
            assert_eq!(stored(), encode("\u{feff}new\r\n"));
        }
    }
    let patch = world.tools.diff("one", &scope("root").session).await.unwrap().patch;
    assert_eq!(patch.matches("-𝄞 clef\r\n").count(), 3);
}

#[tokio::test]
async fn a_marked_file_may_be_empty_or_long() {
    let world = World::new("");
    let agent = world.agent().await;
    for (path, encode) in ENCODINGS {
        world.write(path, encode("\u{feff}"));
        assert_eq!(agent.ok("read_file", json!({"path": path})).await, "[the file is empty]");
        world.write(path, encode(&format!("\u{feff}{}end", "𝄞\n".repeat(9000))));
        let end = agent.ok("read_file", json!({"path": path, "offset": 9000})).await;
        assert_eq!(end, "9000\t𝄞\n9001\tend\n");
        let damage = agent.ok("grep", json!({"pattern": "\u{fffd}", "path": path})).await;
        assert_eq!(damage, "[no matches]");
    }
}

#[tokio::test]
async fn no_encoding_is_guessed_and_no_edit_damages_a_file() {
    let world = World::new("");
    world.write("unmarked", b"h\0i\0");
    world.write("utf32", b"\xff\xfe\0\0h\0\0\0");
    world.write("broken", b"\xff\xfeh\0\x00\xd8i\0");
    world.write("latin", b"caf\xe9 the\n");
    let agent = world.agent().await;
    for path in ["unmarked", "utf32"] {
        agent.fails("read_file", json!({"path": path}), "binary file").await;
    }
    assert_eq!(agent.ok("read_file", json!({"path": "broken"})).await, "1\th\u{fffd}i\n");
    let edit = json!({"path": "broken", "old": "h", "new": "H"});
    agent.fails("edit_file", edit, "not valid UTF-16").await;
    let rewrite = json!({"path": "broken", "content": "H\u{fffd}i"});
    agent.fails("write_file", rewrite, "only what you are shown").await;

    let edit = json!({"path": "latin", "old": "the", "new": "thé"});
    agent.fails("edit_file", edit, "add only ASCII").await;
    let rewritten = agent.ok("write_file", json!({"path": "latin", "content": "café"})).await;
    has(&rewritten, "was not UTF-8 before");
}
