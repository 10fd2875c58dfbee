//! Parallel maps over a batch of blocks or row groups.
//!
//! The rayon calls are in non-generic functions, so they are compiled once and not for each row
//! type. The cost is one dynamic call and one uncontended lock per block.

use std::sync::Mutex;

use rayon::prelude::*;

/// Returns `task(index)` for each index below `task_count`, computed in parallel.
pub(super) fn map_indices<T: Send>(
    task_count: usize,
    task: &(dyn Fn(usize) -> T + Sync),
) -> Vec<T> {
    let results = ResultSlots::new(task_count);
    run_tasks(task_count, &|index| results.store_result(index, task(index)));
    results.into_vec()
}

/// Like [`map_indices`], and runs `foreground` on the calling thread concurrently with the tasks.
pub(super) fn map_indices_in_background<T: Send>(
    task_count: usize,
    task: &(dyn Fn(usize) -> T + Sync),
    foreground: &mut dyn FnMut(),
) -> Vec<T> {
    let results = ResultSlots::new(task_count);
    run_tasks_in_background(
        task_count,
        &|index| results.store_result(index, task(index)),
        foreground,
    );
    results.into_vec()
}

fn run_tasks(task_count: usize, task: &(dyn Fn(usize) + Sync)) {
    (0..task_count).into_par_iter().for_each(task);
}

fn run_tasks_in_background(
    task_count: usize,
    task: &(dyn Fn(usize) + Sync),
    foreground: &mut dyn FnMut(),
) {
    rayon::in_place_scope(|scope| {
        scope.spawn(|_| run_tasks(task_count, task));
        foreground();
    });
}

/// The result of each task, by task index.
struct ResultSlots<T>(Vec<Mutex<Option<T>>>);

impl<T> ResultSlots<T> {
    fn new(task_count: usize) -> Self {
        Self((0..task_count).map(|_| Mutex::new(None)).collect())
    }

    fn store_result(&self, index: usize, result: T) {
        *self.0[index].lock().expect("the lock is not poisoned") = Some(result);
    }

    fn into_vec(self) -> Vec<T> {
        let slots = self.0.into_iter();
        slots.filter_map(|slot| slot.into_inner().expect("the lock is not poisoned")).collect()
    }
}
