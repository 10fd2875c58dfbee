use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use ::parquet::{
    basic::Compression,
    data_type::{ByteArrayType, DoubleType, FixedLenByteArrayType},
    file::{properties::WriterProperties, writer::SerializedFileWriter},
    schema::parser::parse_message_type,
};
use proptest::prelude::*;

use super::*;
use crate::{
    settings::Decimal,
    testing::{TempDirectory, build_proptest_config, build_zip, compress_gzip},
    values,
};

type Book = (i32, String, Vec<String>);
/// Each valid row with its line number, and the line numbers of the rejected rows.
type ReadResult = (Vec<(i64, Book)>, Vec<i64>);

fn build_columns() -> Vec<Column> {
    vec![
        Column::required("item_id", "id"),
        Column::required("title", ""),
        Column::optional("tags", "").with_list(ListKind::Labels),
    ]
}

fn read_file(file: &InputPart) -> Result<ReadResult> {
    let mut rejects = Rejects::unlimited();
    let reader = TableReader::open(file, build_columns())?;
    let rows = reader.read_rows(&mut rejects, |row| {
        let book = (
            values::parse_id("id", row.get_text(0))?,
            row.get_text(1).into(),
            reader.parse_list(row, 2)?,
        );
        Ok(Some((row.line, book)))
    })?;
    Ok((rows, rejects.rows.iter().map(|reject| reject.line).collect()))
}

fn read_content(name: &str, content: impl AsRef<[u8]>) -> Result<ReadResult> {
    read_file(&TempDirectory::new().write(name, content).into())
}

#[track_caller]
fn assert_expected_books((rows, rejected_lines): ReadResult) {
    let books: Vec<Book> = rows.into_iter().map(|(_, book)| book).collect();
    let expected =
        [(1, "Été, 1913".into(), vec!["a".into(), "b".into()]), (2, "Ink".into(), vec![])];
    assert_eq!((books, rejected_lines), (expected.into(), vec![]));
}

#[track_caller]
fn assert_read_error(name: &str, content: impl AsRef<[u8]>, expected_message: &str) {
    let error = read_content(name, content).unwrap_err().to_string();
    assert!(error.contains(name) && error.contains(expected_message), "{error}");
}

const BOOKS_CSV: &str = "item_id,title,tags\n1,\"Été, 1913\",a|b\n2,Ink,\n";

#[test]
fn text_format_variants_parse_to_the_same_rows() {
    for text in [
        BOOKS_CSV,
        &format!("\u{feff}{BOOKS_CSV}"),
        &BOOKS_CSV.replace('\n', "\r\n"),
        &BOOKS_CSV.replace('\n', "\r"),
        BOOKS_CSV.trim_end(),
        &BOOKS_CSV.replace("\n2", "\nITEM ID,Title,tags\n2"),
        "{'id': 1, 'title': 'Été, 1913', 'tags': ('a', 'b')}\n{\"id\": 2, \"title\": \"Ink\", \"tags\": NaN}",
        "sep=;\nTags;Item ID;TITLE\n\"a;b\";1.0;Été, 1913\n;2,0;Ink\n",
        "Title\nExported, with care\n\nid\ttitle\ttags\n1\tÉté, 1913\t['a', 'b']\n\t\t\n2\tInk\t\\N\n",
        ",id,title,tags,\n,1, \"Été, 1913\" ,\"[\"\"a\"\",\"\"b\"\"]\",\n,id,title,tags,\n,2,Ink\n",
        "{\"id\":1,\"title\":\"Été, 1913\",\"tags\":[\"a\",{\"name\":\"b\"}]}\r\n\n{\"Title\":\"Ink\",\"id\":\"2\",\"tags\":null}",
    ] {
        assert_expected_books(read_content("books.txt", text).unwrap());
    }
}

#[test]
fn compression_and_encoding_do_not_change_rows() {
    let utf16: Vec<u8> =
        format!("\u{feff}{BOOKS_CSV}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_expected_books(read_content("books.csv", utf16).unwrap());
    assert_expected_books(
        read_content(
            "books.csv.gz",
            [compress_gzip(&BOOKS_CSV[..9]), compress_gzip(&BOOKS_CSV[9..])].concat(),
        )
        .unwrap(),
    );
    assert_expected_books(
        read_content("books.csv.zst", zstd::encode_all(BOOKS_CSV.as_bytes(), 1).unwrap()).unwrap(),
    );
    assert_expected_books(
        read_content("books.zip", build_zip(&[("in/books.csv", BOOKS_CSV.as_bytes())])).unwrap(),
    );
    let directory = TempDirectory::new();
    let file = directory.write("books.csv", encoding_rs::WINDOWS_1252.encode(BOOKS_CSV).0);
    let encoding = Some("latin1".to_owned().try_into().unwrap());
    let mut part = InputPart::from(file);
    part.settings.encoding = encoding;
    assert_expected_books(read_file(&part).unwrap());
}

fn create_parquet_writer(
    path: &Path,
    schema: &str,
    codec: Compression,
) -> SerializedFileWriter<File> {
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let properties = WriterProperties::builder().set_compression(codec).build();
    SerializedFileWriter::new(File::create(path).unwrap(), schema, properties.into()).unwrap()
}

fn write_parquet(directory: &TempDirectory, codec: Compression) -> PathBuf {
    let schema = "message books { required double id; required binary title (UTF8);
        optional group tags (LIST) { repeated group list { required binary element (UTF8); } } }";
    let path = directory.path().join("books.parquet");
    let mut file = create_parquet_writer(&path, schema, codec);
    let tag_column = (vec!["a".into(), "b".into()], &[2, 2][..], &[0, 1][..]);
    for (id, title, (tags, definition_levels, repetition_levels)) in
        [(1.0, "Été, 1913", tag_column), (2.0, "Ink", (vec![], &[0], &[0]))]
    {
        let mut group = file.next_row_group().unwrap();
        for index in 0..3 {
            let mut column = group.next_column().unwrap().unwrap();
            let result = match index {
                0 => column.typed::<DoubleType>().write_batch(&[id], None, None),
                1 => column.typed::<ByteArrayType>().write_batch(&[title.into()], None, None),
                _ => column.typed::<ByteArrayType>().write_batch(
                    &tags,
                    Some(definition_levels),
                    Some(repetition_levels),
                ),
            };
            result.and_then(|_| column.close()).unwrap();
        }
        group.close().unwrap();
    }
    file.close().unwrap();
    path
}

#[test]
fn parquet_parses_to_the_same_rows_as_csv() {
    let directory = TempDirectory::new();
    for codec in [
        Compression::UNCOMPRESSED,
        Compression::SNAPPY,
        Compression::GZIP(Default::default()),
        Compression::ZSTD(Default::default()),
    ] {
        let path = write_parquet(&directory, codec);
        let bytes = std::fs::read(&path).unwrap();
        assert_expected_books(read_file(&path.into()).unwrap());
        assert_expected_books(read_content("books.parquet.gz", compress_gzip(&bytes)).unwrap());
        assert_read_error("books.parquet", &bytes[..bytes.len() / 2], "file is not truncated");
    }
}

#[test]
fn parquet_uuids_are_formatted_and_other_bytes_must_be_utf8() {
    let directory = TempDirectory::new();
    let path = directory.path().join("a.parquet");
    let schema =
        "message m { required fixed_len_byte_array(16) id (UUID); required binary title; }";
    let mut file = create_parquet_writer(&path, schema, Compression::SNAPPY);
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let id = || Vec::from_iter(0xf0..=0xff_u8).into();
    column.typed::<FixedLenByteArrayType>().write_batch(&[id(), id()], None, None).unwrap();
    column.close().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let titles = ["Été".into(), b"\xC9t\xE9".to_vec().into()];
    column.typed::<ByteArrayType>().write_batch(&titles, None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    file.close().unwrap();

    let reader = TableReader::open(&path.into(), build_columns()).unwrap();
    let mut rejects = Rejects::unlimited();
    let rows = reader.read_rows(&mut rejects, |row| {
        Ok(Some(format!("{} {}", row.get_text(0), row.get_text(1))))
    });
    assert_eq!(rows.unwrap(), ["f0f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff Été"]);
    let [reject] = &rejects.rows[..] else { panic!("{rejects:?}") };
    assert_eq!((reject.line, &*reject.reason), (2, "`title` holds bytes that are not UTF-8"));
}

#[test]
fn point_before_three_digits_is_ambiguous_with_decimal_commas() {
    let read_first_value = |text: &str, decimal| {
        let directory = TempDirectory::new();
        let mut file = InputPart::from(directory.write("a.csv", text));
        file.settings.decimal = decimal;
        let columns = vec![Column::required("pages", ""), Column::required("price", "")];
        let reader = TableReader::open(&file, columns).unwrap();
        let mut rejects = Rejects::unlimited();
        let parse_pages =
            |row: &Row| values::parse_number("pages", row.get_text(0), reader.settings.decimal);
        let rows = reader.read_rows(&mut rejects, |row| parse_pages(row).map(Some)).unwrap();
        rows.first().copied().ok_or_else(|| rejects.rows[0].reason.clone())
    };
    for text in ["pages;price\n1.412;12\n", "pages\tprice\n1.412\t12,5\n"] {
        assert!(
            read_first_value(text, None).unwrap_err().contains("two ways; set `decimal`"),
            "{text}"
        );
        assert_eq!(read_first_value(text, Some(Decimal::Comma)), Ok(1412.0));
    }
    assert_eq!(read_first_value("pages,price\n1.412,12\n", None), Ok(1.412));
    assert_eq!(read_first_value("pages;price\n1.41;12\n", None), Ok(1.41));
    assert_eq!(read_first_value("pages;price\n1.412,5;12\n", None), Ok(1412.5));
}

#[test]
fn invalid_first_row_of_headerless_file_is_rejected() {
    let directory = TempDirectory::new();
    let input =
        Input::from_part(&directory.write("a.dat", "My books\nx::Ink::a\n2::Oak::b\n").into())
            .unwrap();
    let layout = Some(HeaderlessLayout { delimiter: "::", column_count: 3 });
    let reader =
        TableReader::open_input(input, InputFile::default(), build_columns(), &[], layout).unwrap();
    let mut rejects = Rejects::unlimited();
    let ids = reader
        .read_rows(&mut rejects, |row| values::parse_id("id", row.get_text(0)).map(Some))
        .unwrap();
    assert_eq!(ids, [2]);
    assert_eq!(Vec::from_iter(rejects.rows.iter().map(|reject| reject.line)), [2]);
}

#[test]
fn tsv_with_unmatched_quotes_has_one_row_per_line() {
    let (rows, rejected_lines) =
        read_content("titles.tsv", "id\ttitle\ttags\n1\t\"Open\t\\N\n2\t6\" Nail\t\\N\n").unwrap();
    assert_eq!(rows, [(2, (1, "\"Open".into(), vec![])), (3, (2, "6\" Nail".into(), vec![]))]);
    assert!(rejected_lines.is_empty());
}

#[test]
fn columns_setting_maps_column_names() {
    let directory = TempDirectory::new();
    let path = directory.write("books.csv", "Nr,title,Nom,tags\n1,x,\"Été, 1913\",a|b\n2,y,Ink,\n");
    let read_with_mapping = |columns: &str| {
        let mut part = InputPart::from(&path);
        part.settings = toml::from_str(&format!("file = 'a'\ncolumns = {{ {columns} }}")).unwrap();
        read_file(&part).map_err(|error| error.to_string())
    };
    assert_expected_books(read_with_mapping("item_id = 'nr', title = 'Nom'").unwrap());
    assert!(
        read_with_mapping("title = 'Nom'").unwrap_err().contains("no `item_id` column among `Nr`")
    );
    assert!(read_with_mapping("item_id = 'No'").unwrap_err().contains("`columns.item_id` is `No`"));
    assert!(read_with_mapping("Nr = 'item_id'").unwrap_err().contains("guru's name on the left"));
}

#[test]
fn unreadable_file_errors_name_the_cause() {
    assert_read_error("a.csv", b"id,title\n1,A\n2,\xC9t\xE9\n", "line 3: the text is not UTF-8");
    assert_read_error("a.csv", "id,title,Title\n1,A,B\n", "duplicate column name");
    assert_read_error("a.csv", "id,title\n1,A\ntitle,id\nB,2\n", "line 3: a second table");
    assert_read_error("a.csv", "\"id,title\"\n\"1,A\"\n", "line 1, the whole row is quoted");
    assert_read_error("a.json", "[{\"id\": 1, \"title\": \"A\"}]", "not JSON Lines");
    assert_read_error("a.xlsx", build_zip(&[("xl/workbook.xml", b"")]), "Save the sheet as CSV");
    assert_read_error("a.csv.gz", &compress_gzip(BOOKS_CSV)[..30], "file is not truncated");
}

#[test]
fn rejects_input_over_size_and_depth_limits() {
    let oversized_row = [&b"id,title\n1,"[..], &vec![b'x'; 18 << 20]].concat();
    assert_read_error("a.csv", oversized_row, "line 2: the row is longer than");
    let deeply_nested =
        format!("{{\"id\":1,\"title\":\"A\"}}\n{{\"id\":2,\"title\":{}\n", "[".repeat(100_000));
    assert_eq!(read_content("a.jsonl", deeply_nested).unwrap().1, [2]);
    // Patch the central directory to declare an uncompressed size of 2 GiB.
    let mut bomb = build_zip(&[("a.csv", BOOKS_CSV.as_bytes())]);
    let directory = bomb.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    bomb[directory + 27] = 0x7f;
    assert_read_error("a.zip", bomb, "times its size");
}

#[test]
fn decompression_stops_at_the_size_limit() {
    let directory = TempDirectory::new();
    let bomb = zstd::encode_all(&vec![b'\n'; 65 << 20][..], 1).unwrap();
    let input = Input::from_part(&directory.write("a.csv.zst", bomb).into()).unwrap();
    let copy_result =
        input.with_byte_reader(|bytes| Ok(std::io::copy(bytes, &mut std::io::sink()))).unwrap();
    assert!(copy_result.unwrap_err().to_string().contains("times its size"));
}

#[test]
fn rows_keep_their_order_and_lines_across_blocks() {
    let title = "é".repeat(2000) + "\nsecond line";
    let format_row =
        |id| if id % 1000 == 999 { "x,\"\n\"\n".into() } else { format!("{id},\"{title}\"\n") };
    let (rows, rejected_lines) = read_content(
        "a.csv",
        format!("id,title\n{}", (0..3000).map(format_row).collect::<String>()),
    )
    .unwrap();
    assert_eq!((rows.len(), rejected_lines), (2997, vec![2000, 4000, 6000]));
    assert!(rows.iter().all(|(line, book)| *line == i64::from(2 * book.0 + 2) && book.1 == title));
    assert!(rows.is_sorted());
}

/// Overwrites `bytes` at each index in `corruptions`.
fn corrupt_bytes(mut bytes: Vec<u8>, corruptions: &[(prop::sample::Index, u8)]) -> Vec<u8> {
    for (index, byte) in corruptions {
        *index.get_mut(&mut bytes) = *byte;
    }
    bytes
}

proptest! {
    #![proptest_config(build_proptest_config())]

    #[test]
    fn every_dialect_round_trips(
        titles in prop::collection::vec("[aé]([aé,;|\" \n]{0,6}[aé\"])?", 1..5),
        delimiter in prop::sample::select(vec![",", ";", "\t", "|"]),
        newline in prop::sample::select(vec!["\n", "\r\n"]),
        preamble in prop::sample::select(vec!["", "\u{feff}", "Books, 2024\n\n"]),
    ) {
        let mut text = format!("{preamble}title{delimiter}id{newline}");
        for (id, title) in titles.iter().enumerate() {
            text += &format!("\"{}\"{delimiter}{id}{newline}", title.replace('"', "\"\""));
        }
        let (rows, rejected_lines) = read_content("a.csv", text).unwrap();
        prop_assert_eq!(Vec::from_iter(rows.into_iter().map(|(_, book)| book.1)), titles);
        prop_assert!(rejected_lines.is_empty());
    }

    #[test]
    fn corrupt_file_yields_ordered_rows_or_an_error_naming_it(
        format in 0..5usize,
        corruptions in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        let (name, bytes) = match format {
            0 => ("a.csv", BOOKS_CSV.into()),
            1 => ("a.jsonl", "{\"id\":1,\"title\":\"É\",\"tags\":[\"a\"]}\n".repeat(2).into()),
            2 => ("a.csv.gz", compress_gzip(BOOKS_CSV)),
            3 => ("a.zip", build_zip(&[("a.csv", BOOKS_CSV.as_bytes())])),
            _ => {
                let directory = TempDirectory::new();
                let path = write_parquet(&directory, Compression::UNCOMPRESSED);
                ("a.parquet", std::fs::read(path).unwrap())
            }
        };
        match read_content(name, corrupt_bytes(bytes, &corruptions)) {
            Ok((rows, rejected_lines)) => {
                prop_assert!(rows.is_sorted_by_key(|row| row.0));
                prop_assert!(rejected_lines.is_sorted());
            }
            Err(error) => prop_assert!(error.to_string().contains(name)),
        }
    }
}
