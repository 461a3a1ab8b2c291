//! The safe API against plain loops and the standard library.

use cellfold::*;

const SIDE: f64 = 6.0;

fn random(count: usize) -> impl Iterator<Item = u32> {
    let step = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
    std::iter::successors(Some(7), step).skip(1).take(count).map(|state| (state >> 32) as u32)
}

fn positions<const N: usize>(count: usize) -> Vec<[f64; N]> {
    let parts: Vec<f64> = random(N * count).map(|bits| SIDE * f64::from(bits) / 2_f64.powi(32)).collect();
    parts.as_chunks().0.to_vec()
}

/// The rows of `centers` among `others` in the periodic cube, with a cutoff of 1.
fn all_pairs<const N: usize>(centers: &[[f64; N]], others: &[[f64; N]]) -> Vec<Vec<u32>> {
    let is_near = |a: &[f64; N], b: &[f64; N]| {
        let squared: f64 = a.iter().zip(b).map(|(a, b)| (a - b).abs().min(SIDE - (a - b).abs()).powi(2)).sum();
        squared > 0.0 && squared < 1.0
    };
    centers.iter().map(|a| (0..).zip(others).filter(|(_, b)| is_near(a, b)).map(|(j, _)| j).collect()).collect()
}

fn cube() -> SimulationBox {
    SimulationBox::periodic([SIDE; 3])
}

fn context() -> Context {
    Context::new(3).unwrap()
}

fn sorted_list() -> NeighborList<f64> {
    NeighborList::new(&context(), 1.0, NeighborOptions { sorted: true, ..Default::default() }).unwrap()
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, kind: ErrorKind, words: &str) {
    let error = outcome.err().expect("an error");
    assert!(error.kind == kind && error.message.contains(words), "{error:?}");
}

#[test]
fn every_layout_of_points_gives_all_pairs() -> Result<()> {
    let (triples, pairs, mut list) = (positions::<3>(400), positions::<2>(100), sorted_list());
    let padded: Vec<_> = triples.iter().map(|&[x, y, z]| [x, y, z, f64::NAN]).collect();
    let structs: Vec<_> = triples.iter().map(|&position| (String::new(), position, 0_u8)).collect();
    let [x, y, z] = [0, 1, 2].map(|axis| triples.iter().map(|position| position[axis]).collect::<Vec<_>>());
    let by_field = Points::from_field(&structs, |item| &item.1)?;
    for points in [(&triples).into(), (&padded).into(), by_field, Points::from_axes([&x, &y, &z].map(Vec::as_slice))?] {
        list.build(points, &cube())?;
        assert_eq!(list.rows().collect::<Vec<_>>(), all_pairs(&triples, &triples));
    }
    list.build(&pairs, &cube())?;
    assert_eq!(list.rows().collect::<Vec<_>>(), all_pairs(&pairs, &pairs));
    list.build(&triples[..0], &cube())?;
    assert_eq!((list.rows().len(), list.offsets()), (0, &[0][..]));
    Ok(())
}

#[test]
fn ghosts_and_second_sets_choose_rows_and_neighbors() -> Result<()> {
    let (all, mut list) = (positions::<3>(400), sorted_list());
    list.build(Sets { owned_count: Some(150), ..(&all).into() }, &cube())?;
    assert_eq!(list.rows().collect::<Vec<_>>(), all_pairs(&all[..150], &all));
    list.build(Sets { others: Some(all[150..].into()), ..all[..150].into() }, &cube())?;
    assert_eq!(list.rows().collect::<Vec<_>>(), all_pairs(&all[..150], &all[150..]));
    Ok(())
}

#[test]
fn an_update_keeps_the_list_within_its_skin() -> Result<()> {
    let kept = NeighborOptions { keep_vectors: true, keep_distances: true, keep_pairs: true, ..Default::default() };
    let mut list = NeighborList::new(&context(), 1.0, NeighborOptions { skin: 0.5, half: true, ..kept })?;
    let mut two = [[0.25_f32, 1.0, 1.0], [5.75, 1.0, 1.0]];
    assert!(list.update(&two, &cube())?);
    two[0][0] = 0.375;
    assert!(!list.is_stale(&two, &cube())? && !list.update(&two, &cube())?);
    assert_eq!((list.pairs(), list.images()), (&[[0, 1]][..], &[[-1, 0, 0]][..]));
    assert_eq!((list.vectors(), list.distances()), (&[[-0.625, 0.0, 0.0]][..], &[0.625][..]));
    two[0][0] = 3.0;
    assert!(list.is_stale(&two, &cube())? && list.update(&two, &cube())?);
    assert!(list.row(0).is_empty() && list.distances().is_empty());
    Ok(())
}

#[test]
fn cells_hold_the_points_that_lie_in_them() -> Result<()> {
    let points = positions::<3>(500);
    let ids: Vec<u32> = points.iter().map(|&[x, y, _]| (x / 2.0) as u32 + 3 * (y / 3.0) as u32).collect();
    let members = |cell| (0..).zip(&ids).filter(|&(_, &id)| id == cell).map(|(i, _)| i).collect::<Vec<u32>>();
    let options = CellOptions { cell_counts: [3, 2, 1], keep_positions: true, keep_slots: true, ..Default::default() };
    let mut cells = CellList::new(&context(), 0.0, options)?;
    assert_eq!((cells.cells().len(), cells.index().len(), cells.positions().len()), (0, 0, 0));
    for by_id in [false, true] {
        if by_id { cells.build_from_ids(&ids, Some((&points).into())) } else { cells.build(&points, &cube()) }?;
        assert_eq!(cells.cells().collect::<Vec<_>>(), (0..6).map(members).collect::<Vec<_>>());
        assert_eq!(cells.slots(), ids);
        assert_eq!(cells.positions(), cells.index().iter().flat_map(|&i| points[i as usize]).collect::<Vec<_>>());
    }
    let mut walled = CellList::new(&context(), 3.0, CellOptions { outside_bucket: true, ..Default::default() })?;
    walled.build(&[[1.0, 1.0], [7.0, 1.0]], &SimulationBox::open([SIDE; 3]))?;
    assert_eq!((walled.cells().last(), walled.grid().axes[0].cells), (Some(&[1][..]), 2));
    Ok(())
}

#[test]
fn a_hilbert_order_sorts_its_keys_and_moves_arrays() -> Result<()> {
    let points = positions::<3>(500);
    let options = HilbertOptions { key_bits: Some(30), keep_keys: true, keep_inverse: true, ..Default::default() };
    let (mut curve, mut mover) = (Hilbert::new(&context(), options)?, Reorderer::new(&context())?);
    curve.build(&points, &cube())?;
    let (order, Keys::Narrow(keys)) = (curve.order(), curve.keys()) else { panic!("wide keys") };
    let mut wanted: Vec<u32> = (0..500).collect();
    wanted.sort_by_key(|&i| keys[i as usize]);
    assert_eq!(order, wanted);

    let (mut moved, mut gathered) = (points.clone(), [[0.0; 3]; 7]);
    mover.apply(order, &mut moved)?;
    assert!(order.iter().zip(&moved).all(|(&old, new)| points[old as usize] == *new));
    mover.gather(&order[..7], &points, &mut gathered)?;
    assert_eq!(gathered, moved[..7]);
    mover.undo(order, &mut moved)?;
    assert_eq!(moved, points);
    let mut bond = [5, -1, 9_i64];
    mover.renumber(order, &mut bond, Some(-1))?;
    assert_eq!(bond, [curve.inverse()[5].into(), -1, curve.inverse()[9].into()]);

    let mut morton = Hilbert::new(&context(), HilbertOptions { curve: Curve::Morton, ..Default::default() })?;
    morton.build_keys(&[[0.0, 0.0, 0.0], [3.0, 0.0, 0.0]], &cube())?;
    assert_eq!((morton.keys(), morton.order()), (Keys::Wide(&[0, 1 << 62]), &[][..]));
    Ok(())
}

#[test]
fn sorts_agree_with_the_standard_library() -> Result<()> {
    let keys: Vec<i32> = random(900).map(|bits| bits as i32 >> 25).collect();
    let mut sorter = Sorter::new(&context())?;
    let thirds = [Segments::of_length(300), Segments::from_offsets(&[0, 300, 600, 900_u64])];
    for (segments, length) in [(None, 900), (Some(thirds[0]), 300), (Some(thirds[1]), 300)] {
        let options = SortOptions { descending: true, segments, ..Default::default() };
        let mut wanted: Vec<u32> = (0..900).collect();
        wanted.chunks_mut(length).for_each(|part| part.sort_by_key(|&i| -keys[i as usize]));
        let (mut alone, mut beside, mut order) = (keys.clone(), keys.clone(), vec![0; 900]);
        let mut values: Vec<f64> = (0..900).map(f64::from).collect();
        sorter.sort_with_order(&mut keys.clone(), &mut order, options)?;
        assert_eq!(std::mem::replace(&mut order, vec![0; 900]), wanted);
        sorter.sort(&mut alone, options)?;
        sorter.sort_with_values(&mut beside, &mut values, options)?;
        sorter.argsort(&keys, &mut order, options)?;
        assert_eq!((&order, &alone), (&wanted, &beside));
        assert!((0..900).all(|at| values[at] == wanted[at].into() && alone[at] == keys[wanted[at] as usize]));
    }
    sorter.sort::<f32>(&mut [], SortOptions::default())
}

#[test]
fn lists_go_to_arrays_and_back() -> Result<()> {
    let (next, heads, style) = ([0, 1, 0, 2, 0], [4, 0, 3], LinkStyle { base: 1, end: 0 });
    let mut lists = Lists::new(&context(), ListOptions { keep_lists: true, keep_ranks: true })?;
    lists.flatten(&next, Some(&heads), style)?;
    assert_eq!(lists.lists().collect::<Vec<_>>(), [&[4, 2, 1][..], &[], &[3]]);
    assert_eq!(lists.list_of_nodes(), [1, 1, 3, 1, Lists::UNLISTED]);
    assert_eq!(lists.ranks(), [3, 2, 1, 1, Lists::UNLISTED]);
    let (start, order, mut new_next, mut new_heads) = (lists.start().to_vec(), lists.order().to_vec(), [0; 5], [9; 3]);
    lists.link(&start, &order, &mut new_next, &mut new_heads, style)?;
    assert_eq!((new_next, new_heads), (next, heads));
    lists.flatten(&[u64::MAX, 0], None, LinkStyle::default())?;
    assert_eq!(lists.lists().collect::<Vec<_>>(), [[1, 0]]);
    assert_refused(lists.flatten(&[1, 0], Some(&[0]), LinkStyle::default()), ErrorKind::InvalidData, "cycle");
    assert_eq!(lists.lists().len(), 0);
    Ok(())
}

#[test]
fn reserved_room_is_fixed() -> Result<()> {
    let points = positions::<3>(400);
    let (entries, mut list) =
        (all_pairs(&points, &points).concat().len(), NeighborList::new(&context(), 1.0, Default::default())?);
    list.reserve(400, entries)?;
    list.build(&points, &cube())?;
    assert_eq!(list.indices().len(), entries);
    list.reserve(400, entries - 1)?;
    assert_eq!(list.build(&points, &cube()).unwrap_err().kind, ErrorKind::OutOfMemory);
    assert!(list.indices().is_empty());
    Ok(())
}

#[test]
fn chunks_hold_each_point_once_with_its_neighbors() -> Result<()> {
    let points = positions::<3>(400);
    let (rows, mut partition) = (all_pairs(&points, &points), Partition::new(&context(), 1.0, 300)?);
    partition.build(&points, &cube())?;
    for Chunk { owned, halo, run_ends, run_images } in partition.chunks() {
        assert!(owned.len() + halo.len() <= 300 && run_ends.len() == run_images.len());
        assert_eq!(run_ends.last(), Some(&(halo.len() as u64)));
        let mut needed = owned.iter().flat_map(|&i| &rows[i as usize]).map(|&j| u64::from(j));
        assert!(needed.all(|j| owned.contains(&j) || halo.contains(&j)));
    }
    let mut all: Vec<u64> = partition.chunks().flat_map(|chunk| chunk.owned).copied().collect();
    all.sort();
    assert!(all.into_iter().eq(0..400));
    Ok(())
}

#[test]
fn bad_arguments_are_named_and_touch_nothing() -> Result<()> {
    use ErrorKind::*;
    let (mut sorter, mut mover, whole) = (Sorter::new(&context())?, Reorderer::new(&context())?, Default::default());
    assert_refused(Context::new(1 << 40), Limit, "threads");
    assert_refused(CellList::<f32>::new(&context(), -1.0, Default::default()), InvalidArgument, "width");
    assert_refused(Points::from_axes([&[1.0, 2.0][..], &[1.0]]), InvalidArgument, "y has 1");
    assert_refused(Points::from_field(&[Box::new([0.0; 3])], |boxed| &**boxed), InvalidArgument, "field");
    let either = [(false, [[0.0; 3]; 2]), (true, [[0.0; 3]; 2])];
    assert_refused(Points::from_field(&either, |(side, both)| &both[usize::from(*side)]), InvalidArgument, "field");
    assert_refused(sorter.sort_with_values(&mut [2, 1], &mut [0], whole), InvalidArgument, "values has 1");
    assert_refused(sorter.argsort(&[2, 1], &mut [0], whole), InvalidArgument, "order has 1");
    assert_refused(sorter.sort(&mut [2, 9], SortOptions { key_bits: Some(3), ..whole }), InvalidData, "9");
    assert_refused(mover.apply(&[1, 0], &mut [0]), InvalidArgument, "items has 1");
    assert_refused(mover.gather(&[0], &[], &mut [0]), InvalidArgument, "from is empty");
    assert_refused(mover.gather(&[1], &[5], &mut [0]), InvalidData, "range");
    let mut lists = Lists::new(&context(), Default::default())?;
    assert_refused(lists.link(&[0], &[], &mut [0], &mut [0], Default::default()), InvalidArgument, "start has 1");

    let mut list = sorted_list();
    list.build(&positions::<3>(100), &cube())?;
    assert_refused(list.build(&[[0.0, f64::NAN, 0.0]], &cube()), InvalidData, "NaN");
    assert_eq!((list.rows().len(), list.indices().len()), (0, 0));
    Ok(())
}

#[test]
fn lists_of_one_context_build_on_several_threads_at_once() {
    let (context, points) = (context(), positions::<3>(100_000));
    let build = || {
        let mut list = NeighborList::new(&context, 0.1, Default::default()).unwrap();
        list.build(&points, &cube()).unwrap();
        list
    };
    let alone = build();
    let together = std::thread::scope(|scope| [(); 3].map(|()| scope.spawn(build)).map(|job| job.join().unwrap()));
    assert!(!alone.indices().is_empty() && together.iter().all(|list| list.indices() == alone.indices()));
}
