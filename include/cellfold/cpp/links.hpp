// Linked lists and structures of pointers. Part of cellfold.hpp.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef CELLFOLD_CPP_LINKS_HPP
#define CELLFOLD_CPP_LINKS_HPP

#include <array>
#include <cellfold/cpp/context.hpp>

namespace cellfold {

using list_options = cellfold_lists_options;

// The index of the first node, which results count from too, and the link that ends a list.
struct link_style {
    std::uint32_t base = 0;
    std::int64_t end = -1;
};

// Linked lists of indices to arrays, and back. Results hold until the next flatten.
class index_lists : public detail::handle<cellfold_lists, cellfold_lists_destroy, cellfold_lists_bytes_held> {
  public:
    explicit index_lists(const context &on, const list_options &options = {})
        : handle(on, cellfold_lists_create, detail::address(detail::sized(options))) {}

    void reserve(std::size_t count, std::size_t list_count) { check(cellfold_lists_reserve(get(), count, list_count)); }

    template <class Next, class Heads>
    void flatten(const Next &next, const Heads &heads, link_style style = {}) {
        cellfold_links links = describe(next, heads, style);
        // An empty vector's null would ask for the heads to be found.
        if (!links.heads) links.heads = links.next;
        check(cellfold_lists_flatten(get(), &links));
    }

    // Every node that no link names is a head.
    template <class Next>
    void flatten_all(const Next &next, link_style style = {}) {
        check(cellfold_lists_flatten(get(), detail::address(describe(next, span<detail::element_of<Next>>(), style))));
    }

    // The way back, from these lists, a cell list's cells or rows of your own.
    template <class Next, class Heads>
    void link(const rows<std::uint32_t> &from, Next &&next, Heads &&heads, link_style style = {}) {
        static_assert(!std::is_const_v<std::remove_reference_t<decltype(detail::as_span(next)[0])>> &&
                          !std::is_const_v<std::remove_reference_t<decltype(detail::as_span(heads)[0])>>,
                      "link writes next and heads");
        detail::check_length("heads", std::size(heads), from.size());
        context_.check_reach("from", from.offsets().on_gpu());
        cellfold_links links = describe(next, heads, style);
        check(cellfold_lists_link(get(), from.offsets().data(), from.entries().data(), from.entries().size(), &links));
    }

    // The nodes of each list, from its head to its tail. Waits, to learn how many there are; view() does not.
    rows<std::uint32_t> lists() const {
        std::uint64_t list_count, listed_count;
        check(cellfold_lists_get_counts(get(), &list_count, &listed_count));
        cellfold_lists_view result = view();
        return {lend(result.start, list_count + 1), lend(result.order, listed_count), result.index_base};
    }

    // With `keep_lists` and `keep_ranks`: each node's list and its place there, or CELLFOLD_UNLISTED.
    span<const std::uint32_t> list_of_nodes() const { return lend(view().list, view().count); }
    span<const std::uint32_t> ranks() const { return lend(view().rank, view().count); }

    cellfold_lists_view view() const { return view_by(cellfold_lists_get_view); }

  private:
    template <class Next, class Heads>
    cellfold_links describe(const Next &next, const Heads &heads, link_style style) const {
        using Link = detail::element_of<Next>;
        static_assert(std::is_integral_v<Link> && std::is_same_v<Link, detail::element_of<Heads>>,
                      "next and heads hold one integer type");
        auto raw = detail::sized<cellfold_links>();
        raw.scalar = detail::scalar_of<Link>(), raw.index_base = style.base, raw.end = style.end;
        raw.next = const_cast<Link *>(context_.reach("next", next).data()), raw.count = std::size(next);
        raw.heads = const_cast<Link *>(context_.reach("heads", heads).data()), raw.list_count = std::size(heads);
        return raw;
    }
};

namespace detail {

template <class Node, class Member>
std::size_t offset_of(Member Node::*member) {
    static_assert(std::is_standard_layout_v<Node>, "nodes are plain structs");
    alignas(Node) static unsigned char room[sizeof(Node)];
    return std::size_t(reinterpret_cast<unsigned char *>(&(reinterpret_cast<Node *>(room)->*member)) - room);
}

}  // namespace detail

// Lists of your structs in host memory, each ending in null, to arrays of their fields and back.
template <class Node>
class pointer_lists
    : public detail::handle<cellfold_pointer_lists, cellfold_pointer_lists_destroy, cellfold_pointer_lists_bytes_held> {
  public:
    pointer_lists(const context &on, Node *Node::*next) : handle(on, cellfold_pointer_lists_create), next_(next) {}

    // `heads` is a host array of Node *. If all nodes lie in `pool`, links are checked and long lists walked in
    // parallel.
    template <class Heads>
    void flatten(const Heads &heads, span<Node> pool = {}) {
        Node *const *first = std::data(heads);
        void *block = pool.data();
        std::uint64_t length = pool.size();
        auto links = detail::sized<cellfold_pointer_links>();
        links.node_bytes = sizeof(Node), links.next_offset = detail::offset_of(next_);
        links.heads = first, links.list_count = std::size(heads);
        if (block) links.block_count = 1, links.blocks = &block, links.block_lengths = &length;
        check(cellfold_pointer_lists_flatten(get(), &links));
    }

    // List `l` is entries start[l] up to start[l + 1] of the nodes, which are on the host, and of each field's array.
    span<const std::uint32_t> start() const { return lend(view().start, view().list_count + 1); }
    span<Node *const> nodes() const { return {reinterpret_cast<Node *const *>(view().nodes), view().count}; }

    template <class Member, class Array>
    void read(Member Node::*member, Array &&to) {
        cellfold_field field = describe(member, "to", to);
        field.array = detail::as_span(to).data();
        check(cellfold_pointer_lists_read_fields(get(), &field, 1));
    }

    template <class Member, class Array>
    void write(Member Node::*member, const Array &from) {
        cellfold_field field = describe(member, "from", from);
        field.array = const_cast<detail::element_of<Array> *>(detail::as_span(from).data());
        check(cellfold_pointer_lists_write_fields(get(), &field, 1));
    }

    cellfold_pointer_lists_view view() const { return view_by(cellfold_pointer_lists_get_view); }

  private:
    template <class Member, class Array>
    cellfold_field describe(Member Node::*member, const char *name, const Array &array) const {
        using Element = detail::element_of<Array>;
        static_assert(std::is_same_v<Member, Element> || (std::is_array_v<Member> && sizeof(Member) == sizeof(Element)),
                      "the array holds the member's type");
        static_assert(std::is_trivially_copyable_v<Member>, "fields are copied as bytes");
        detail::check_length(name, context_.reach(name, array).size(), view().count);
        auto field = detail::sized<cellfold_field>();
        field.offset = detail::offset_of(member), field.bytes = sizeof(Member);
        return field;
    }

    Node *Node::*next_;
};

// Mirrors structs that point at each other as one array in context memory, whose pointers are valid there.
template <class Node>
class structure : public detail::handle<cellfold_structure, cellfold_structure_destroy, cellfold_structure_bytes_held> {
    static_assert(std::is_trivially_copyable_v<Node>, "nodes are copied as bytes");

  public:
    // Each member is a Node * or an array of them: structure<tree> mirror(context, &tree::left, &tree::right).
    template <class... Members>
    explicit structure(const context &on, Members Node::*...pointers)
        : handle(
              on, cellfold_structure_create,
              detail::address(layout(std::array<cellfold_pointer_field, sizeof...(Members)>{describe(pointers)...}))) {}

    // Copies a host array that holds every node. The result holds until the next copy.
    template <class Pool>
    span<Node> copy(Pool &&pool) {
        Node *first = std::data(pool);
        void *block = first;
        std::uint64_t length = std::size(pool);
        auto nodes = detail::sized<cellfold_structure_nodes>();
        nodes.blocks = &block, nodes.block_lengths = &length, nodes.block_count = length != 0;
        return copy_nodes(nodes);
    }

    // Copies what `root` reaches, itself first. A dangling pointer cannot be detected.
    span<Node> copy_reachable(Node *root) {
        void *roots = root;
        auto nodes = detail::sized<cellfold_structure_nodes>();
        nodes.roots = &roots, nodes.root_count = 1;
        return copy_nodes(nodes);
    }

    // The copy of one of your nodes.
    Node *translate(const Node *node) {
        Node *mirrored;
        check(cellfold_structure_translate(get(), &node, 1, &mirrored));
        return mirrored;
    }

    void write_back() { check(cellfold_structure_write_back(get())); }

  private:
    template <class Member>
    static cellfold_pointer_field describe(Member Node::*member) {
        static_assert(std::is_same_v<std::remove_all_extents_t<Member>, Node *>, "give members that point to nodes");
        auto field = detail::sized<cellfold_pointer_field>();
        field.offset = detail::offset_of(member), field.count = sizeof(Member) / sizeof(Node *);
        return field;
    }

    template <std::size_t N>
    static cellfold_node_layout layout(const std::array<cellfold_pointer_field, N> &fields) {
        auto raw = detail::sized<cellfold_node_layout>();
        raw.node_bytes = sizeof(Node), raw.pointers = fields.data(), raw.pointer_count = N;
        return raw;
    }

    span<Node> copy_nodes(const cellfold_structure_nodes &nodes) {
        check(cellfold_structure_copy(get(), &nodes));
        cellfold_structure_view result = view_by(cellfold_structure_get_view);
        return {static_cast<Node *>(result.nodes), result.count, context_.on_gpu()};
    }
};

}  // namespace cellfold

#endif
