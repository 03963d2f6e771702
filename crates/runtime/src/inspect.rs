//! Reading a tree without taking it, so that one which is idle, or someone else's, costs no lock.

use std::sync::Arc;

use homing_domain::{Tree, TreeId};

use crate::scheduler::{Event, IfOwned, Inspection, Sighting};
use crate::shared::Shared;
use crate::{Result, journal};

/// Tells the scheduler whether the tree needs an owner.
pub(crate) async fn inspect(shared: &Shared, inspection: &Inspection) -> Result<()> {
    let id = &inspection.tree;
    let standing = shared.store.standing(id).await?;
    if standing.owned {
        return follow(shared, inspection).await;
    }
    let sighting = if standing.elsewhere || (standing.finished && !inspection.read_if_finished) {
        Sighting::NothingToDo
    } else if inspection.skip_if_free {
        return Ok(());
    } else {
        read(shared, id).await?
    };
    shared.report(id, Event::Seen(sighting));
    Ok(())
}

/// Tells the scheduler of a tree that another process owns.
pub(crate) async fn follow(shared: &Shared, inspection: &Inspection) -> Result<()> {
    let id = &inspection.tree;
    let follows = match inspection.if_owned {
        IfOwned::Leave => false,
        IfOwned::CheckScope => !is_foreign(shared, &read_first_commit(shared, id).await?),
        IfOwned::Follow => true,
    };
    let sighting = if follows { Sighting::OwnedElsewhere } else { Sighting::NothingToDo };
    shared.report(id, Event::Seen(sighting));
    Ok(())
}

async fn read(shared: &Shared, id: &TreeId) -> Result<Sighting> {
    let tree = match shared.tree_cache.read(&*shared.store, id).await? {
        Some((folded, _)) => folded.tree,
        None => Arc::new(Tree::new(id.clone())),
    };
    if is_foreign(shared, &tree) {
        return Ok(Sighting::NothingToDo);
    }
    if !tree.is_finished() && shared.missing_code(&tree).is_some() {
        return Ok(Sighting::NothingToDo);
    }
    if let Some(until) = shared.yields_until(&tree)
        && !shared.store.has_mail(id).await?
    {
        return Ok(Sighting::Idle(Some(until)));
    }
    let deadline = tree.agenda.next_timer().map(|(at, _)| at);
    if tree.agenda.has_work() || deadline.is_some_and(|at| at <= shared.clock.now()) {
        return Ok(Sighting::Runnable);
    }
    // Taking a finished or empty tree clears the mark that a crash left on it.
    let leftover = tree.root().is_none() || tree.is_finished() || tree.agenda.holds_resources();
    if leftover || shared.store.has_mail(id).await? {
        return Ok(Sighting::NeedsOwner);
    }
    Ok(Sighting::Idle(deadline))
}

/// The first commit has the scope.
async fn read_first_commit(shared: &Shared, id: &TreeId) -> Result<Tree> {
    let mut tree = Tree::new(id.clone());
    if let Some(mut reader) = shared.store.read(id).await?
        && let Some(first) = reader.next().await?.unwrap_or_default().first()
    {
        journal::fold(&mut tree, first, |_, _| {})?;
    }
    Ok(tree)
}

fn is_foreign(shared: &Shared, tree: &Tree) -> bool {
    tree.root().is_some() && tree.scope != shared.scope
}
