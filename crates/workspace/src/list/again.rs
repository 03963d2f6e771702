//! More work on items that have ended.

use homing_agent::{Again, Items};
use homing_runtime::{EnvelopeKind, Session, SessionId, Snapshot};
use serde_json::json;

use super::{Item, is_list};
use crate::{Error, Followed, Result, Runtime};

/// Envelopes that are read at once. Most are outcomes, each with its output.
const PAGE: u64 = 16;

/// Every item that a list was given, in order.
pub(crate) async fn stored_items(tree: &mut Snapshot) -> Result<Vec<Item>> {
    let root = tree.root().id;
    let mut unnamed = tree.sessions().filter(|session| session.id.depth() == 1).count();
    let mut seen = std::collections::HashSet::new();
    let mut items = Vec::new();
    for start in (0..).step_by(PAGE as usize) {
        let inbox = tree.inbox(&root, start..start + PAGE).await?;
        let mail = inbox.envelopes.iter().map(|it| &it.envelope);
        let lists = mail.filter(|envelope| envelope.kind() == EnvelopeKind::User);
        let lists = lists.filter_map(|it| serde_json::from_str::<Items>(it.text()).ok());
        for text in lists.flat_map(|list| list.items).filter(|text| seen.insert(text.clone())) {
            let item = Item::new(&text);
            unnamed = unnamed.saturating_sub(item.children(tree).len());
            items.push(item);
        }
        // The first message usually names every child, and then no outcome need be read.
        if unnamed == 0 || start + PAGE > inbox.delivered {
            break;
        }
    }
    Ok(items)
}

/// The item that a list's child was started for.
pub(crate) async fn item_of(tree: &mut Snapshot, child: &SessionId) -> Result<Option<Item>> {
    if !is_list(tree) || child.depth() != 1 {
        return Ok(None);
    }
    let items = stored_items(tree).await?;
    Ok(items.into_iter().find(|item| item.children(tree).iter().any(|it| it.id == *child)))
}

async fn ended_item(tree: &mut Snapshot, child: &SessionId) -> Result<Item> {
    let item = item_of(tree, child).await?.ok_or_else(|| Error::NoItem(child.clone()))?;
    match item.child(tree).filter(|latest| !latest.status.is_finished()) {
        Some(latest) => Err(Error::ItemUnfinished(latest.id)),
        None => Ok(item),
    }
}

impl Runtime {
    /// Does [`Runtime::continue_tree`] and [`Runtime::redo`]. A refusal changes nothing in the tree.
    pub async fn continue_and_redo(&self, child: &SessionId) -> Result<(Followed, Item)> {
        let root = self.homing.session(child.root())?;
        ended_item(&mut root.snapshot().await?, child).await?;
        self.continue_tree(root).await?;
        self.redo(child).await
    }

    /// Gives the item of this child a new one, which starts from the workspace's latest commit and
    /// knows nothing of the last. Gives the root to follow, and the item.
    pub async fn redo(&self, child: &SessionId) -> Result<(Followed, Item)> {
        let root = self.homing.session(child.root())?;
        let mut tree = root.snapshot().await?;
        let item = ended_item(&mut tree, child).await?;
        let followed = Followed::from_now(root.in_incarnation(&tree.incarnation())?).await?;
        self.start_afresh(&followed.session, vec![item.text.clone()]).await?;
        Ok((followed, item))
    }

    pub(crate) async fn start_afresh(&self, root: &Session, items: Vec<String>) -> Result<()> {
        let base = self.workspace.tools.head().await?;
        hand_in_again(root, items, Again::Afresh { base }).await
    }
}

/// It goes through the root, since a child of a list that has failed can be sent nothing.
pub(crate) async fn hand_in_again(root: &Session, items: Vec<String>, again: Again) -> Result<()> {
    root.require_format(Again::FORMAT).await?;
    root.send(json!(Items { items, retry: false, again: Some(again) }).to_string()).await?;
    Ok(())
}
