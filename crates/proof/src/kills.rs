//! Real processes that post to, own and read one store on a real disk, and are killed with SIGKILL.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use homing_runtime::Homing;
use homing_storage::FileStore;

use crate::Failure;
use crate::workload::{self, Agents, Client, Fact, Witness, lock};

const WORKERS: usize = 3;

/// Far longer than any step takes, even on a busy machine. Only a hang gets this far.
const HANG: Duration = Duration::from_secs(120);

type Done<T = ()> = Result<T, Failure>;

/// A worker, which is killed when it is dropped.
struct Worker(Child);

impl Worker {
    fn start(program: &Path, store: &Path, seed: u64, facts: mpsc::Sender<Fact>) -> Done<Self> {
        let mut command = Command::new(program);
        command.arg("worker").arg(store).arg(seed.to_string());
        let mut worker = Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let lines = BufReader::new(
            worker.0.stdout.take().ok_or_else(|| io::Error::other("the worker has no pipe"))?,
        )
        .lines();
        // The kill may cut the last line short.
        let heard = lines.map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok());
        thread::spawn(move || heard.for_each(|fact| drop(facts.send(fact))));
        Ok(worker)
    }

    fn kill(mut self) -> Done {
        match self.0.try_wait()? {
            Some(status) => Err(Failure::WorkerEnded(status)),
            None => Ok(()),
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Kills `kills` busy workers on a new store, lets the trees finish, and judges the store.
///
/// `program` is `prove`. Returns how many facts were checked. A store that fails is kept.
pub fn kill_workers(program: &Path, seed: u64, kills: usize) -> Done<usize> {
    let folder = tempfile::tempdir()?;
    let mut rng = Rng::with_seed(seed);
    let judged = churn(program, folder.path(), &mut rng, kills)
        .and_then(|facts| finish(folder.path(), rng, facts));
    judged.map_err(|failure| Failure::InStore(folder.keep(), Box::new(failure)))
}

fn churn(program: &Path, store: &Path, rng: &mut Rng, kills: usize) -> Done<Vec<Fact>> {
    let (sender, heard) = mpsc::channel();
    let mut workers = Vec::new();
    let mut facts = Vec::new();
    for left in (1..=kills).rev() {
        while workers.len() < WORKERS.min(left) {
            workers.push(Worker::start(program, store, rng.u64(..), sender.clone())?);
        }
        // Counting facts, not time, keeps the kills in the thick of the work on any machine.
        facts.extend(heard.try_iter());
        for _ in 0..rng.usize(1..150) {
            facts.push(heard.recv_timeout(HANG).map_err(|_| Failure::Hang)?);
        }
        thread::sleep(Duration::from_micros(rng.u64(..3000)));
        workers.swap_remove(rng.usize(..workers.len())).kill()?;
    }
    drop(sender);
    facts.extend(heard);
    Ok(facts)
}

fn runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build()
}

async fn open(store: &FileStore, rng: &mut Rng, witness: &Witness) -> Done<Homing> {
    let builder = Homing::builder(Agents::new(rng.fork(), witness.clone()));
    Ok(builder.limits(workload::limits(rng)).open(store.clone()).await?)
}

fn finish(folder: &Path, mut rng: Rng, facts: Vec<Fact>) -> Done<usize> {
    let facts = Arc::new(Mutex::new(facts));
    let witness = Witness::keeping(&facts);
    runtime()?.block_on(async {
        let store = FileStore::open(folder).await?;
        let homing = open(&store, &mut rng, &witness).await?;
        workload::finish_all(Client { homing: homing.clone(), rng, witness }, HANG).await?;
        homing.shutdown().await;
        let facts = std::mem::take(&mut *lock(&facts));
        workload::judge_files(&store, &facts).await.map(|()| facts.len())
    })
}

/// Works on the store, printing facts, until it is killed or its parent goes.
pub fn work(folder: &Path, seed: u64) -> Done {
    let witness = Witness(Arc::new(|fact| {
        let line = serde_json::to_string(&fact).unwrap_or_default();
        let _ = writeln!(io::stdout(), "{line}");
    }));
    // Between its fork and its exec, each of these shares the descriptors that hold the locks.
    thread::spawn(|| {
        while Command::new("true").stdin(Stdio::null()).status().is_ok() {
            thread::sleep(Duration::from_millis(2));
        }
        std::process::exit(1);
    });
    let runtime = runtime()?;
    let mut rng = Rng::with_seed(seed);
    let homing = runtime
        .block_on(async { open(&FileStore::open(folder).await?, &mut rng, &witness).await })?;
    for _ in 0..2 {
        let client = Client { homing: homing.clone(), rng: rng.fork(), witness: witness.clone() };
        runtime.spawn(client.work());
    }
    io::stdin().read_to_end(&mut Vec::new())?;
    Ok(())
}
