//! Builds the [`SymbolTable`] of a program, and resolves each member reference in it.

use dexsmith_analysis::hierarchy::{
    ClassId, ClassSource, Hierarchy, Member, MemberKind, MemberLookup, Resolution, Resolver, Signature,
};
use dexsmith_analysis::{ClassDefLocation, Program};
use dexsmith_base::{Budget, Error, InFile, LocalBudget, Result};
use dexsmith_dex::{
    AccessFlags, DexFile, FieldIdx, MethodId, MethodIdx, Pool, ProtoIdx, Reference, StringIdx, TypeIdx,
};
use foldhash::HashMap;

use super::lambdas::Lambda;
use super::symbols::{
    Declaration, InheritedReference, Interner, MemberId, MemberKey, MemberType, NameId, PoolToSymbolMap,
    SymbolTable, TypeId,
};
use crate::limits::SYMBOL_COST;

/// Returns the symbols of `program`, whose classes `hierarchy` indexes.
pub(super) fn build_symbol_table<'a>(
    program: &Program<'a>,
    hierarchy: &'a Hierarchy<'a>,
    budget: &Budget,
) -> Result<SymbolTable<'a>> {
    let (mut symbols, mut names) = (SymbolTable::empty(hierarchy), Interner::default());
    let dexes = program.dexes();
    let (pool_maps, string_names): (Result<_>, Result<_>) = rayon::join(
        || dexes.iter().map(|dex| intern_types(&mut symbols, &dex.file, budget).in_file(&dex.path)).collect(),
        || dexes.iter().map(|dex| intern_names(&mut names, &dex.file, budget).in_file(&dex.path)).collect(),
    );
    (symbols.pool_maps, symbols.names) = (pool_maps?, names);
    symbols.members.reserve(symbols.pool_maps.iter().map(|map| map.fields.len() + map.methods.len()).sum());
    let mut builder = SymbolBuilder {
        symbols,
        files: program.files(),
        string_names: string_names?,
        external_members: HashMap::default(),
        resolver: hierarchy.create_resolver(budget),
        budget: budget.local(),
    };
    // The members of a shadowed class definition are never loaded, so they are treated as references.
    for &(_, location) in program.classes() {
        builder.declare_class(location).in_file(&dexes[location.dex_index].path)?;
    }
    builder.declare_library_members()?;
    for (dex_index, dex) in dexes.iter().enumerate() {
        builder.resolve_pools(dex_index, budget).in_file(&dex.path)?;
    }
    Ok(builder.symbols)
}

/// Interns the types and prototypes of `dex`, and returns its map without any members.
fn intern_types<'a>(
    symbols: &mut SymbolTable<'a>,
    dex: &DexFile<'a>,
    budget: &Budget,
) -> Result<PoolToSymbolMap> {
    let mut pool_map = PoolToSymbolMap {
        fields: vec![None; dex.count(Pool::Field)],
        methods: vec![None; dex.count(Pool::Method)],
        ..PoolToSymbolMap::default()
    };
    let mut budget = budget.local();
    symbols.descriptors.reserve(dex.count(Pool::Type));
    symbols.protos.reserve(dex.count(Pool::Proto));
    for ty in dex.indices::<TypeIdx>() {
        let descriptor = dex.descriptor(ty)?;
        budget.charge(8 * descriptor.as_bytes().len())?;
        pool_map.types.push(symbols.intern_type(descriptor));
    }
    for proto in dex.indices::<ProtoIdx>() {
        let proto = dex.proto(proto)?;
        budget.charge(SYMBOL_COST * proto.parameters.len())?;
        let mut types = Vec::with_capacity(1 + proto.parameters.len());
        for ty in [proto.return_type].into_iter().chain(proto.parameters.iter()) {
            types.push(pool_map.get_type(ty)?);
        }
        pool_map.protos.push(symbols.protos.insert_full(types).0 as u32);
    }
    Ok(pool_map)
}

/// Interns the member names of `dex`, and returns the [`NameId`] of each string that is one. It reads the strings
/// in pool order, which accesses the file sequentially.
fn intern_names<'a>(
    names: &mut Interner<&'a [u8]>,
    dex: &DexFile<'a>,
    budget: &Budget,
) -> Result<Vec<Option<u32>>> {
    let mut string_names = vec![None; dex.count(Pool::String)];
    for (_, name, _) in dex.member_ids() {
        // A placeholder, which marks the string for the next loop.
        *string_names
            .get_mut(name.index())
            .ok_or_else(|| Reference::from(name).out_of_range_error(dex.count(Pool::String)))? = Some(0);
    }
    names.reserve(string_names.iter().flatten().count());
    let mut budget = budget.local();
    for (string, name) in dex.indices::<StringIdx>().zip(&mut string_names) {
        if let Some(name) = name {
            let text = dex.string(string)?.as_bytes();
            // Strings may overlap, so their total length can exceed the file's.
            budget.charge(text.len())?;
            *name = names.insert_full(text).0 as u32;
        }
    }
    Ok(string_names)
}

/// The result of looking up a member reference.
struct ReferenceTarget {
    member: Option<MemberId>,
    /// The nearest supertype whose unknown members may include the target.
    unknown_supertype: Option<TypeId>,
    /// Whether the reference resolves to `member` regardless of any unknown members.
    is_certain: bool,
}

struct SymbolBuilder<'b, 'a> {
    symbols: SymbolTable<'a>,
    files: &'b [DexFile<'a>],
    /// The [`NameId`] of each string that is a member name, for each file.
    string_names: Vec<Vec<Option<u32>>>,
    /// The members that the app does not declare.
    external_members: HashMap<MemberKey, MemberId>,
    resolver: Resolver<'b>,
    budget: LocalBudget<'b>,
}

impl<'a> SymbolBuilder<'_, 'a> {
    fn declare_class(
        &mut self,
        ClassDefLocation { dex_index, class_def_index }: ClassDefLocation,
    ) -> Result<()> {
        let dex = &self.files[dex_index];
        let def = &dex.class_defs()[class_def_index];
        let ty = self.symbols.pool_maps[dex_index].get_type(def.ty())?;
        let in_class = |error: Error| error.in_item(dex.item(def.ty()));
        dex.type_list(def.interfaces()).map_err(in_class)?;
        if self.symbols.types[ty].class.and_then(|class| self.symbols.hierarchy.access(class)).is_none() {
            return Err(in_class(Error::limit_exceeded(
                "the class's descriptor or interface list is too long",
            )));
        }
        let class_data = dex.class_data(def)?;
        let member_count = class_data.counts().iter().sum();
        self.budget.charge(SYMBOL_COST * member_count)?;
        self.symbols.types[ty].app_access = Some(def.access());
        self.symbols.types[ty].members.reserve(member_count);
        for member in class_data {
            let member = member?;
            let pool = if member.list.has_methods() { Pool::Method } else { Pool::Field };
            let entry = Reference { pool, index: member.index };
            let key = self.read_key(dex_index, entry)?;
            if key.class != ty {
                return Err(in_class(Error::malformed("the class data declares a member of another class")));
            }
            if self.symbols.pool_maps[dex_index].get_member(entry).is_none() {
                let member = self.symbols.add_member(key, Declaration::App(member.access));
                self.symbols.pool_maps[dex_index].set_member(entry, member);
            }
        }
        Ok(())
    }

    /// Adds the members of the app's supertypes in the platform and on the classpath. An app member may override or
    /// hide one without any reference to it, under its old name or its new one.
    fn declare_library_members(&mut self) -> Result<()> {
        let (symbols, hierarchy) = (&self.symbols, self.symbols.hierarchy);
        let app_classes = symbols.types.iter().filter(|ty| ty.app_access.is_some()).filter_map(|ty| ty.class);
        let mut classes = hierarchy.supertypes(app_classes).collect_charged(&mut self.budget)?;
        // An unresolved superclass has no recorded supertypes, but it extends `Object`.
        classes.extend((!classes.contains(&ClassId::OBJECT)).then_some(ClassId::OBJECT));
        classes.retain(|&class| {
            matches!(hierarchy.source(class), ClassSource::Platform | ClassSource::Classpath)
        });
        let mut types = Vec::new();
        for class in classes {
            let class_type = self.symbols.intern_type(hierarchy.descriptor(class));
            let [fields, methods] =
                [MemberKind::Field, MemberKind::Method].map(|kind| hierarchy.declared_members(class, kind));
            for (signature, member) in fields.chain(methods) {
                let Some(ty) = self.find_member_type(signature, &mut types)? else { continue };
                let name = signature.name()?.as_bytes();
                self.budget.charge(name.len())?;
                let key = MemberKey { class: class_type, name: self.symbols.names.insert_full(name).0, ty };
                self.intern_external_member(key, Declaration::Library(member.access));
            }
        }
        Ok(())
    }

    /// Returns the type of `signature`, or `None` if no member of the program has it. `types` is a scratch buffer.
    fn find_member_type(
        &mut self,
        signature: Signature<'_>,
        types: &mut Vec<TypeId>,
    ) -> Result<Option<MemberType>> {
        types.clear();
        for descriptor in signature.types()? {
            let descriptor = descriptor?.as_bytes();
            self.budget.charge(descriptor.len())?;
            let Some(ty) = self.symbols.descriptors.get_index_of(descriptor) else { return Ok(None) };
            types.push(ty);
        }
        Ok(match signature.kind() {
            MemberKind::Field => Some(MemberType::Field(types[0] as u32)),
            MemberKind::Method => {
                self.symbols.protos.get_index_of(types).map(|proto| MemberType::Method(proto as u32))
            }
        })
    }

    /// Maps the remaining field and method entries of one file, and its call sites.
    fn resolve_pools(&mut self, dex_index: usize, budget: &Budget) -> Result<()> {
        let dex = &self.files[dex_index];
        for (.., entry) in dex.member_ids() {
            if self.symbols.pool_maps[dex_index].get_member(entry).is_none() {
                let key = self.read_key(dex_index, entry)?;
                let member = self.resolve_reference(key, Signature::from_reference(dex, entry)?)?;
                self.symbols.pool_maps[dex_index].set_member(entry, member);
            }
        }
        for call_site in dex.indices() {
            let lambda = Lambda::parse(dex, call_site, budget)?;
            let method = lambda.map(|lambda| self.resolve_lambda(dex_index, &lambda)).transpose()?;
            self.symbols.pool_maps[dex_index].lambda_methods.push(method);
        }
        Ok(())
    }

    /// Returns the interface method that `lambda` implements, and pairs it with those that its bridges implement.
    fn resolve_lambda(&mut self, dex_index: usize, lambda: &Lambda) -> Result<MemberId> {
        let dex = &self.files[dex_index];
        let name = dex.string(lambda.name)?.as_bytes();
        self.budget.charge(name.len())?;
        self.string_names[dex_index][lambda.name.index()] =
            Some(self.symbols.names.insert_full(name).0 as u32);
        let method_id = |class, proto| MethodId { class, name: lambda.name, proto };
        let id = method_id(lambda.interfaces[0], lambda.protos[0]);
        let method =
            self.resolve_reference(self.read_method_key(dex_index, id)?, Signature::Method(dex, id))?;
        for &interface in &lambda.interfaces {
            for &proto in &lambda.protos {
                let id = method_id(interface, proto);
                self.budget.charge(SYMBOL_COST)?;
                let bridge =
                    self.find_target(self.read_method_key(dex_index, id)?, Signature::Method(dex, id))?;
                let bridge = bridge.member.filter(|&bridge| bridge != method);
                self.symbols.same_name_pairs.extend(bridge.map(|bridge| (method, bridge)));
            }
        }
        Ok(method)
    }

    /// Returns the member that the reference `key` denotes, and adds an assumed member if there is none.
    fn resolve_reference(&mut self, key: MemberKey, signature: Signature<'_>) -> Result<MemberId> {
        let ReferenceTarget { member, unknown_supertype, is_certain } = self.find_target(key, signature)?;
        let assumed_key = MemberKey { class: unknown_supertype.unwrap_or(key.class), ..key };
        let member = member.unwrap_or_else(|| self.intern_external_member(assumed_key, Declaration::Assumed));
        let Some(class) = self.get_app_class(key.class) else { return Ok(member) };
        let symbol = self.symbols.members[member];
        if !(symbol.is_declared_in_app() && symbol.key == key) {
            self.symbols.inherited_references.push(InheritedReference { class, member, is_certain });
        }
        // ART selects a method that is not inherited only if no interface declares one. If an interface is unknown,
        // either may be the target, so the reference must keep a name that fits both.
        let is_direct_method = key.ty.kind() == MemberKind::Method && !self.symbols.is_virtual_method(member);
        if is_direct_method && symbol.is_declared_in_app() && unknown_supertype.is_some() {
            let interface_method = self.intern_external_member(assumed_key, Declaration::Assumed);
            self.symbols.same_name_pairs.push((member, interface_method));
        }
        Ok(member)
    }

    /// Looks up the reference `key` among the declared members, and then among the assumed ones.
    fn find_target(&mut self, key: MemberKey, signature: Signature<'_>) -> Result<ReferenceTarget> {
        let Some(class) = self.get_app_class(key.class) else {
            let member = self.external_members.get(&key).copied();
            return Ok(ReferenceTarget { member, unknown_supertype: None, is_certain: false });
        };
        self.charge_comparison(key)?;
        let resolution = self.resolver.resolve(class, signature)?;
        let unknown_supertype = match resolution {
            Resolution::Unknown { class, .. } => class.and_then(|class| self.symbols.get_class_type(class)),
            Resolution::Found(_) | Resolution::Missing => None,
        };
        let member = match resolution.candidate() {
            Some(member) => self.intern_declaration(member, key),
            None => {
                let (symbols, members) = (&self.symbols, &self.external_members);
                let lookup =
                    ExternalLookup { symbols, members, key, skips_app_classes: unknown_supertype.is_some() };
                self.resolver.resolve_with(class, key.ty.kind(), &lookup)?.candidate()
            }
        };
        Ok(ReferenceTarget { member, unknown_supertype, is_certain: resolution.found().is_some() })
    }

    /// Charges the size of the name and type of `key`, which the hierarchy compares as text across files.
    fn charge_comparison(&mut self, key: MemberKey) -> Result<()> {
        let SymbolTable { descriptors, names, protos, .. } = &self.symbols;
        let type_length = match key.ty {
            MemberType::Field(ty) => descriptors[ty as TypeId].len(),
            MemberType::Method(proto) => {
                protos[proto as usize].iter().map(|&ty| 1 + descriptors[ty].len()).sum()
            }
        };
        self.budget.charge(names[key.name].len() + type_length)
    }

    /// Returns the symbol of `member`, which has the name and type of `key`.
    fn intern_declaration(&mut self, member: Member, key: MemberKey) -> Option<MemberId> {
        let hierarchy = self.symbols.hierarchy;
        if matches!(hierarchy.source(member.class), ClassSource::Platform | ClassSource::Classpath) {
            let class = self.symbols.intern_type(hierarchy.descriptor(member.class));
            return Some(
                self.intern_external_member(MemberKey { class, ..key }, Declaration::Library(member.access)),
            );
        }
        let pool = if matches!(key.ty, MemberType::Field(_)) { Pool::Field } else { Pool::Method };
        self.symbols.pool_maps[hierarchy.location(member.class)?.dex_index]
            .get_member(Reference { pool, index: member.index })
    }

    fn intern_external_member(&mut self, key: MemberKey, declaration: Declaration) -> MemberId {
        let member =
            *self.external_members.entry(key).or_insert_with(|| self.symbols.add_member(key, declaration));
        if declaration != Declaration::Assumed {
            self.symbols.members[member].declaration = declaration;
        }
        member
    }

    fn get_app_class(&self, ty: TypeId) -> Option<ClassId> {
        self.symbols.types[ty].class.filter(|_| self.symbols.is_app_class(ty))
    }

    fn read_key(&self, dex_index: usize, entry: Reference) -> Result<MemberKey> {
        let (dex, pool_map) = (&self.files[dex_index], &self.symbols.pool_maps[dex_index]);
        if entry.pool == Pool::Method {
            return self.read_method_key(dex_index, dex.method_id(MethodIdx(entry.index))?);
        }
        let field = dex.field_id(FieldIdx(entry.index))?;
        let ty = MemberType::Field(pool_map.get_type(field.ty)? as u32);
        Ok(MemberKey {
            class: pool_map.get_type(field.class)?,
            name: self.get_name(dex_index, field.name),
            ty,
        })
    }

    fn read_method_key(&self, dex_index: usize, method: MethodId) -> Result<MemberKey> {
        let pool_map = &self.symbols.pool_maps[dex_index];
        let (class, ty) = (pool_map.get_type(method.class)?, pool_map.get_method_type(method.proto)?);
        Ok(MemberKey { class, name: self.get_name(dex_index, method.name), ty })
    }

    fn get_name(&self, dex_index: usize, string: StringIdx) -> NameId {
        self.string_names[dex_index][string.index()].expect("every member name is interned") as NameId
    }
}

/// Looks up the name and type of `key` among the external members that earlier references revealed.
struct ExternalLookup<'l> {
    symbols: &'l SymbolTable<'l>,
    members: &'l HashMap<MemberKey, MemberId>,
    key: MemberKey,
    /// Whether to ignore the members assumed in app classes. They represent references that resolve to nothing,
    /// so a supertype with unknown members is the more likely target.
    skips_app_classes: bool,
}

impl MemberLookup for ExternalLookup<'_> {
    type Member = MemberId;

    fn find_declared(&self, class: ClassId) -> Option<(MemberId, AccessFlags)> {
        let class = self.symbols.get_class_type(class)?;
        if self.skips_app_classes && self.symbols.is_app_class(class) {
            return None;
        }
        let member = *self.members.get(&MemberKey { class, ..self.key })?;
        (self.symbols.members[member].declaration == Declaration::Assumed)
            .then_some((member, AccessFlags::PUBLIC))
    }

    fn is_same_package(&self, first: ClassId, second: ClassId) -> bool {
        self.symbols.hierarchy.is_same_package(first, second)
    }
}
