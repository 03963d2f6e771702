//! Finding the session that a person means.

use homing_runtime::{ErrorKind, Observer, SessionId, Snapshot};

use crate::{Error, Item, Location, Result, is_list};

/// How many of the latest trees are searched for an item that is named without its tree.
const RECENT: usize = 20;
const PAGE: usize = 10_000;

impl Location {
    /// The session with this id. Or else the only one that the name is the item or the start of,
    /// as in `port.src/a.js`, `src/a.js` or `each-3f`.
    pub async fn find(&self, name: &str) -> Result<(Snapshot, SessionId)> {
        let unknown = match self.read(name).await {
            Err(error @ Error::NoSession(_)) => error,
            Err(Error::Runtime(error)) if error.kind() == ErrorKind::NotFound => error.into(),
            // An item can be any text, so the rules for ids would be no help.
            Err(Error::Runtime(error)) if error.kind() == ErrorKind::Invalid => {
                Error::NoMatch(name.chars().take(100).collect())
            }
            read => return read,
        };
        let observer = self.observer().await?;
        let found = if name.is_empty() { Vec::new() } else { matches(&observer, name).await? };
        match &found[..] {
            [] => Err(unknown),
            [only] => self.read(only.as_str()).await,
            _ => Err(Error::Ambiguous { name: name.to_owned(), found }),
        }
    }
}

async fn matches(observer: &Observer, name: &str) -> Result<Vec<SessionId>> {
    let (start, rest) = name.split_once('.').unwrap_or((name, ""));
    let mut recent = Vec::new();
    let mut roots = Vec::new();
    let mut after = None;
    loop {
        let page = observer.list(after.as_deref(), PAGE).await?;
        for root in page.trees.into_iter().map(|tree| tree.root) {
            if !start.is_empty() && root.as_str().starts_with(start) {
                roots.push(root.clone());
            }
            if recent.len() < RECENT {
                recent.push(root);
            }
        }
        after = page.next;
        if after.is_none() {
            break;
        }
    }
    if let Some(exact) = roots.iter().find(|root| root.as_str() == start) {
        roots = vec![exact.clone()];
    }
    let mut found = Vec::new();
    // A tree that cannot be read hides no other.
    for root in recent {
        found.extend(observer.snapshot(&root).await.ok().and_then(|tree| child_for(&tree, name)));
    }
    if start == name {
        found.extend(roots);
    } else if found.is_empty() && !rest.is_empty() {
        for root in roots.iter().take(RECENT) {
            let Ok(tree) = observer.snapshot(root).await else { continue };
            found.extend(within(&tree, root, rest));
        }
    }
    Ok(found)
}

/// The descendants of a session that a name may mean: by their path from it, item, label or start.
pub fn within(tree: &Snapshot, top: &SessionId, name: &str) -> Vec<SessionId> {
    let path = format!("{top}.{name}");
    // An item comes first, since its first child may have the very same name.
    let exact = child_for(tree, name).filter(|_| top.depth() == 0);
    if let Some(id) = exact.or_else(|| Some(tree.session(&path).ok()?.id)) {
        return vec![id];
    }
    let depth = path.matches('.').count();
    let below: Vec<_> =
        tree.sessions().filter(|it| it.id.is_within(top) && it.id != *top).collect();
    let labelled = below.iter().filter(|it| it.label.as_deref() == Some(name));
    let mut found: Vec<SessionId> = labelled.map(|it| it.id.clone()).collect();
    if found.is_empty() {
        let begun = below.into_iter().map(|it| it.id).filter(|id| id.depth() == depth);
        found.extend(begun.filter(|id| id.as_str().starts_with(&path)));
    }
    found
}

fn child_for(tree: &Snapshot, item: &str) -> Option<SessionId> {
    Some(Item::new(item).child(tree).filter(|_| is_list(tree))?.id)
}
